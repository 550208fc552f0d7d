// Puts the cause of a failed work request into words, with its cure. Pure functions.
#pragma once

#include <string>

#include "device/fault.hpp"
#include "device/qp_attributes.hpp"

namespace adverb::inspect {

// The QP at which a failure is seen.
struct FailedQp {
  QpNumber number;
  device::QpType type;
  const device::QpAttributes& attributes;
  bool on_engine = false;  // With --path rtl.
  bool peer_on_engine = false;
};

// Why a request of this QP's ended with `status`: a line for the cause, and perhaps one for the
// cure.
std::string explain_request(const FailedQp& qp, device::Status status, const device::Cause& cause);
// Why a QP turned down a peer's request.
std::string explain_response(const device::Cause& cause);

// "QP 0x000212"
std::string label(QpNumber qp);
// "1 byte", "8 bytes"
std::string count_of(uint64_t count, std::string_view noun);

}  // namespace adverb::inspect
