#include "adapter/service_thread.hpp"

#include <mutex>

#include "os/thread.hpp"

namespace adverb::adapter {
namespace {

// With this many polls since the last turn, the program is taken to be polling in a loop.
constexpr uint32_t kBusyPolls = 16;

os::Poller::Token token_of(const os::Handle& handle) {
  return static_cast<os::Poller::Token>(handle.native());
}

}  // namespace

ServiceThread::ServiceThread(Lock& lock, os::LifeSign& life, const std::function<void()>& prepare,
                             Work work)
    : lock_(lock), work_(std::move(work)) {
  poller_->add(timer_->handle(), token_of(timer_->handle()));
  thread_ = os::start_background_thread("adverb", [this, &life, &prepare] {
    {
      const std::lock_guard held(lock_);
      prepare();
    }
    life.hold();
    run();
    life.release();
  });
  for (os::Backoff backoff; !life.shows();) backoff.pause();
}

ServiceThread::~ServiceThread() {
  {
    const std::lock_guard held(lock_);
    stopping_ = true;
    timer_->set(std::chrono::steady_clock::now());
  }
  thread_.join();
}

void ServiceThread::watch(const os::Handle& handle, std::function<void()> on_ready) {
  poller_->add(handle, token_of(handle));
  if (on_ready) watchers_[token_of(handle)] = std::move(on_ready);
}

void ServiceThread::unwatch(const os::Handle& handle) {
  poller_->remove(handle);
  watchers_.erase(token_of(handle));
}

void ServiceThread::abandon() {
  poller_.reset();
  timer_.reset();
}

void ServiceThread::run() {
  for (bool busy = false;;) {
    if (busy) os::yield();
    const auto ready = poller_->wait(busy ? os::Poller::Deadline{} : os::Poller::Deadline::max());
    const std::lock_guard held(lock_);
    if (stopping_) return;
    busy = take_turn(ready);
  }
}

bool ServiceThread::take_turn(std::span<const os::Poller::Token> ready) {
  due_ = kNever;
  in_turn_ = true;
  for (const os::Poller::Token token : ready) {
    if (const auto watcher = watchers_.find(token); watcher != watchers_.end()) watcher->second();
  }
  const Time now = std::chrono::steady_clock::now();
  const Time next = work_(now);
  in_turn_ = false;
  if (turn_listener_) turn_listener_();

  due_ = std::min(due_, next);
  if (std::exchange(polls_, 0) >= kBusyPolls) due_ = std::max<Time>(due_, now + kSlack);
  if (due_ <= now) return true;
  if (due_ != timer_set_to_) timer_->set(timer_set_to_ = due_);
  return false;
}

void ServiceThread::bring_forward(Time deadline) {
  due_ = deadline;
  if (!in_turn_) timer_->set(timer_set_to_ = deadline);
}

}  // namespace adverb::adapter
