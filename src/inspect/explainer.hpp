// Tells the user why a completion failed. It is always on, and costs nothing until something fails.
#pragma once

#include "device/device.hpp"

namespace adverb::inspect {

// `peer` is null unless it is on this host.
void explain_failed_send(const device::QueuePair& qp, const device::QueueRecord* peer,
                         const device::SendRequest& request, device::Status status,
                         const device::Cause& cause);
void explain_failed_response(const device::QueuePair& qp, const device::Cause& cause);
void explain_overrun(const device::CompletionQueue& cq);

// At exit: says so if the program connected and then moved nothing.
void explain_if_unused(const device::Arena& arena);

}  // namespace adverb::inspect
