// Does the device's work while the program is not calling. It sleeps until a deadline passes or a
// handle is readable, and keeps out of the way of a program that polls.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "adapter/lock.hpp"
#include "os/poller.hpp"
#include "os/process.hpp"
#include "os/timer.hpp"
#include "wire/numbers.hpp"

namespace adverb::adapter {

// All but the constructor and destructor need the lock, which is also held around every callback.
class ServiceThread {
 public:
  // Does a bounded amount of work, and returns when to be called next.
  using Work = std::function<Time(Time now)>;

  // Returns once the thread has called `prepare` and holds `life`.
  ServiceThread(Lock& lock, os::LifeSign& life, const std::function<void()>& prepare, Work work);
  ~ServiceThread();

  // Whenever `handle` is readable, calls `on_ready`, if given, and then does the work.
  void watch(const os::Handle& handle, std::function<void()> on_ready = {});
  void unwatch(const os::Handle& handle);

  // For a program that sleeps until the device changes its memory.
  void after_each_turn(std::function<void()> listener) { turn_listener_ = std::move(listener); }

  void wake_by(Time deadline) {
    if (deadline < due_ - kSlack) [[unlikely]]
      bring_forward(deadline);
  }
  // The program is polling, and so doing the work itself.
  void note_poll() { ++polls_; }

  // For a forked child, which has the handles but not the thread. Nothing may be called after it.
  void abandon();

 private:
  // How late the thread may be. Moving the timer is a system call, so it is not moved for less.
  static constexpr auto kSlack = std::chrono::milliseconds(1);

  void run();
  // Returns whether there is more to do at once.
  bool take_turn(std::span<const os::Poller::Token> ready);
  void bring_forward(Time deadline);

  Lock& lock_;
  Work work_;
  std::function<void()> turn_listener_;
  std::optional<os::Poller> poller_{std::in_place};
  std::optional<os::Timer> timer_{std::in_place};
  std::map<os::Poller::Token, std::function<void()>> watchers_;
  Time due_ = kNever;
  Time timer_set_to_ = kNever;
  uint32_t polls_ = 0;
  bool in_turn_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace adverb::adapter
