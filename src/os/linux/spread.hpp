// Ranks that are continued together are often woken onto one core. Waiting for each other there,
// they look too hot for the kernel to move, and can lose most of their turn beside an idle core.
#pragma once

#include "os/linux/descendants.hpp"

namespace adverb::os {

// Of the threads that were runnable when `members` were counted, moves each that shares its core to
// one that is open to it and that none of them has. Binds none.
void spread_over_cores(std::span<const Descendant> members);

}  // namespace adverb::os
