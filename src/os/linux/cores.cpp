#include "os/cores.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <set>

#include "os/handle.hpp"
#include "os/linux/check.hpp"
#include "os/linux/uncancellable.hpp"

namespace adverb::os {

std::vector<uint32_t> allowed_cores() {
  cpu_set_t allowed;
  check(sched_getaffinity(0, sizeof allowed, &allowed), "reading the allowed cores");
  std::set<std::pair<uint32_t, uint32_t>> by_first_sibling;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    uint32_t first = cpu;
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/core_cpus_list", cpu)) >>
        first;
    by_first_sibling.emplace(first, cpu);
  }
  std::vector<uint32_t> cores;
  cores.reserve(by_first_sibling.size());
  for (const auto& [first, cpu] : by_first_sibling) cores.push_back(cpu);
  return cores;
}

bool are_cores_enough() {
  const Uncancellable uncancellable;
  const Handle file(open("/proc/loadavg", O_RDONLY | O_CLOEXEC));
  std::array<char, 128> text{};
  int runnable = 0;
  cpu_set_t allowed;
  return read(file.native(), text.data(), text.size() - 1) > 0 &&
         std::sscanf(text.data(), "%*s %*s %*s %d", &runnable) == 1 &&
         sched_getaffinity(0, sizeof allowed, &allowed) == 0 && runnable <= CPU_COUNT(&allowed);
}

void leave_core() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) return;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  if (sched_setaffinity(0, sizeof others, &others) != 0) return;
  // Moving takes a while. A different binding that somebody has set meanwhile is kept.
  cpu_set_t now;
  if (sched_getaffinity(0, sizeof now, &now) != 0 || CPU_EQUAL(&now, &others))
    sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace adverb::os
