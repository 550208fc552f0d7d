// The processors that this process may run on.
#pragma once

#include <cstdint>
#include <vector>

namespace adverb::os {

// The hardware threads of one core are next to each other.
std::vector<uint32_t> allowed_cores();

// Whether the host has no more runnable threads than the calling one has cores.
bool are_cores_enough();
// Moves the calling thread to another of its cores, if it has one. It keeps them all.
void leave_core();

}  // namespace adverb::os
