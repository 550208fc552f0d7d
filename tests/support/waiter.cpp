#include "support/waiter.hpp"

#include <unistd.h>

#include <fstream>
#include <string>
#include <thread>

#include "support/owned.hpp"

namespace adverb::test {

Waiter::Waiter(std::function<int()> call) : call_(std::move(call)) {
  const auto run = [](void* self) -> void* {
    Waiter& waiter = *static_cast<Waiter*>(self);
    waiter.thread_id_ = gettid();
    waiter.result_ = waiter.call_();
    return nullptr;
  };
  must(pthread_create(&thread_.emplace(), nullptr, run, this));
  while (thread_id_ == 0) std::this_thread::yield();
  await_rest();
}

std::optional<int> Waiter::finish() {
  if (thread_) {
    await_rest();
    pthread_cancel(*thread_);
    pthread_join(*thread_, nullptr);
    thread_.reset();
  }
  return result_;
}

void Waiter::await_rest() const {
  for (std::string state; state != "S"; std::this_thread::yield()) {
    std::string skipped;
    std::ifstream status("/proc/self/task/" + std::to_string(thread_id_) + "/stat");
    if (!(status >> skipped >> skipped >> state)) return;  // It has ended.
  }
}

void stagger(int round) {
  for (int turn = 0; turn < round % 50; ++turn) getppid();
}

}  // namespace adverb::test
