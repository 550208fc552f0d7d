#include "os/linux/spread.hpp"

#include <sched.h>

#include <bit>
#include <thread>

namespace adverb::os {
namespace {

// By then the threads that only wake to go back to sleep have done so.
constexpr auto kSettlingTime = std::chrono::microseconds(500);

void allow(pid_t thread, const CoreSet& cores) {
  const auto mask = std::bit_cast<cpu_set_t>(cores);
  sched_setaffinity(thread, sizeof mask, &mask);
}

bool could_be_stacked(std::span<const Descendant> members) {
  size_t free_to_move = 0;
  for (const Descendant& member : members)
    free_to_move += member.cores.count() > 1 ? member.runnable_threads.size() : 0;
  return free_to_move > 1;
}

}  // namespace

void spread_over_cores(std::span<const Descendant> members) {
  if (!could_be_stacked(members)) return;
  std::this_thread::sleep_for(kSettlingTime);

  CoreSet taken;
  std::vector<pid_t> stacked;
  for (const Descendant& member : members) {
    for (const pid_t thread : member.runnable_threads) {
      const std::optional<uint32_t> core = core_of(member.id, thread);
      if (!core || *core >= taken.size()) continue;
      if (taken[*core]) stacked.push_back(thread);
      taken.set(*core);
    }
  }
  for (const pid_t thread : stacked) {
    const CoreSet open = cores_open_to(thread);
    const CoreSet free = open & ~taken;
    if (free.none()) continue;
    allow(thread, free);
    if (cores_open_to(thread) == free) allow(thread, open);  // Unless it has just bound itself.
    taken.set(core_of(thread, thread).value_or(0) % taken.size());
  }
}

}  // namespace adverb::os
