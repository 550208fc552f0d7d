// An arena with one visitor's desk, and a word for the visitor to write.
#pragma once

#include <gtest/gtest.h>

#include "device/fixture.hpp"
#include "path/local/lease.hpp"

namespace adverb::local {

class Leases : public testing::Test, protected device::TestArena {
 protected:
  Leases() {
    lobby_.desks_used = 1;
    desk_.process = os::ProcessIdentity::own();
  }

  device::Segment target() const { return {reinterpret_cast<uint64_t>(&word_), sizeof word_}; }

  Lobby& lobby_ = Lobby::of(arena);
  Desk& desk_ = lobby_.desks[0];
  uint64_t word_ = 0;
};

}  // namespace adverb::local
