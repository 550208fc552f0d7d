// A scope of its own for each test, served by the real broker, and stand-ins for its processes.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "control/client.hpp"
#include "device/arena.hpp"
#include "os/poller.hpp"
#include "os/process.hpp"
#include "os/shared_memory.hpp"
#include "os/thread.hpp"
#include "support/kill.hpp"

namespace adverb::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline constexpr Clock::duration kPatience = 20s;

inline bool readable(const os::Handle& handle, Clock::duration patience = kPatience) {
  os::Poller poller;
  poller.add(handle, 0);
  return !poller.wait(Clock::now() + patience).empty();
}

inline bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = Clock::now() + kPatience; Clock::now() < deadline;) {
    if (condition()) return true;
    os::sleep_for(1ms);
  }
  return false;
}

inline bool has_ended(uint32_t process) {
  return os::ProcessIdentity{process, os::ProcessIdentity::own().numbering}.is_halted();
}

inline os::Handle new_file() { return os::create_shared_memory("test", device::Arena::kBytes); }

// What an adapter holds.
struct Member {
  explicit Member(const control::Scope& scope)
      : claim(scope), client(scope, claim.slot(), arena.duplicate(), memory.duplicate()) {}

  os::Handle arena = new_file();
  os::Handle memory = new_file();
  control::SlotClaim claim;
  control::Client client;
};

class BrokerTest : public testing::Test {
 protected:
  uint32_t broker_process() const {
    return os::LocalSocket::connect(scope_.broker_name()).value().peer().process;
  }
  void kill_broker() const {
    const uint32_t broker = broker_process();
    kill_process(broker);
    ASSERT_TRUE(eventually([&] { return has_ended(broker); }));
  }

  static inline uint16_t next_port = 5000;
  control::Scope scope_{"test-" + std::to_string(os::ProcessIdentity::own().id), next_port++};
};

}  // namespace adverb::test
