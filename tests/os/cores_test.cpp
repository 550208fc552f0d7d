#include "os/cores.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "os/thread.hpp"

namespace adverb::os {
namespace {

TEST(Cores, AThreadThatLeavesItsCoreKeepsThemAll) {
  const std::vector<uint32_t> cores = allowed_cores();
  int moves = 0;
  for (int round = 0; round < 20; ++round) {
    const uint32_t before = current_cpu();
    leave_core();
    moves += current_cpu() != before;
    ASSERT_EQ(allowed_cores(), cores);
  }
  EXPECT_EQ(moves > 10, cores.size() > 1);
}

TEST(Cores, AreNotEnoughForMoreSpinners) {
  const size_t count = allowed_cores().size() + 1;
  std::atomic<size_t> spinning = 0;
  std::vector<std::jthread> spinners(count);
  for (std::jthread& spinner : spinners) {
    spinner = std::jthread([&](const std::stop_token& stop) {
      for (++spinning; !stop.stop_requested();) yield();
    });
  }
  while (spinning != count) yield();
  EXPECT_FALSE(are_cores_enough());
}

}  // namespace
}  // namespace adverb::os
