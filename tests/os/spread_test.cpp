#include "os/linux/spread.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace adverb::os {
namespace {

// Spins, at first on one core. Unless it `stays`, all of this process's are then opened to it.
class Spinner {
 public:
  Spinner(int core, bool stays)
      : thread_([=, this](const std::stop_token& stop) {
          cpu_set_t all;
          cpu_set_t one{};
          CPU_SET(core, &one);
          sched_getaffinity(0, sizeof all, &all);
          sched_setaffinity(0, sizeof one, &one);
          if (!stays) sched_setaffinity(0, sizeof all, &all);
          for (id = gettid(); !stop.stop_requested();) sched_yield();
        }) {
    while (id == 0) sched_yield();
  }

  std::atomic<pid_t> id = 0;

 private:
  std::jthread thread_;
};

TEST(Spread, LeavesEveryThreadTheCoresThatItHad) {
  const CoreSet all = cores_open_to(getpid());
  for (int round = 0; round < 20; ++round) {
    const int core = sched_getcpu();
    const Spinner bound(core, true);
    const Spinner second(core, false);
    const Spinner also_bound(core, true);
    const Descendant process{
        .id = getpid(), .runnable_threads = {bound.id, second.id, also_bound.id}, .cores = all};
    spread_over_cores({&process, 1});
    ASSERT_EQ(cores_open_to(second.id), all);
    ASSERT_EQ(cores_open_to(bound.id), CoreSet().set(core));
    ASSERT_EQ(cores_open_to(also_bound.id), CoreSet().set(core));
    ASSERT_EQ(core_of(getpid(), bound.id), core);
  }
}

}  // namespace
}  // namespace adverb::os
