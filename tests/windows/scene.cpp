// The ranks that system_test.py runs. The first argument says what they do.
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <set>
#include <string>

#include "adverb/adverb.hpp"

namespace {

constexpr int64_t kMomentMs = 50;

int64_t moment() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(kMomentMs);
}

// Computes and sums until rank 0 has run in so many moments, or finds a file named "stop". It
// prints the wrong sums, and those moments.
void compute(adverb::Job& job, size_t moments) {
  std::set<int64_t> seen;
  int64_t wrong = 0;
  const auto is_done = [&] { return seen.size() >= moments || std::filesystem::exists("stop"); };
  for (int64_t step = 0; !adverb::sum(job, int{job.rank() == 0 && is_done()}); ++step) {
    if (step == 1 && job.rank() == 0) std::filesystem::create_directory("started");
    for (const int64_t start = moment(); moment() == start;) seen.insert(start);
    wrong += adverb::sum(job, step) != step * job.size();
  }
  wrong = adverb::sum(job, wrong);
  if (job.rank() != 0) return;
  std::printf("%" PRId64, wrong);
  for (const int64_t each : seen) std::printf(" %" PRId64, each);
}

// Runs a command elevated if this process is not, and the other way round.
int run_with_other_rights(char* command) {
  HANDLE token = nullptr;
  TOKEN_LINKED_TOKEN other{};
  DWORD result = 0;
  STARTUPINFOA startup{sizeof startup};
  PROCESS_INFORMATION child{};
  const bool ran = OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token) &&
                   GetTokenInformation(token, TokenLinkedToken, &other, sizeof other, &result) &&
                   CreateProcessAsUserA(other.LinkedToken, nullptr, command, nullptr, nullptr, TRUE,
                                        0, nullptr, nullptr, &startup, &child) &&
                   WaitForSingleObject(child.hProcess, INFINITE) == WAIT_OBJECT_0 &&
                   GetExitCodeProcess(child.hProcess, &result);
  return ran ? static_cast<int>(result) : 4;
}

}  // namespace

int main(int count, char** words) try {
  const std::string_view scene = words[1];
  if (scene == "other-rights") return run_with_other_rights(words[2]);
  adverb::Job job;
  if (scene == "echo") {
    for (int i = 2; i < count; ++i) std::printf("[%s]", words[i]);
  } else if (scene == "crashed") {
    barrier(job);
    if (job.rank() == 1) RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, nullptr);
    barrier(job);
  } else {
    compute(job, std::stoul(words[2]));
  }
  job.end();
} catch (const adverb::Error& error) {
  std::printf("error about %d: %s\n", error.rank().value_or(-1), error.what());
  return 3;
}
