// A job object holds the tree, and its threads are suspended one by one. If this process dies the
// job object closes, which ends the tree, suspended or not.
#include "os/process_tree.hpp"

#include <algorithm>
#include <bit>

#include "os/shared_library.hpp"
#include "os/windows/spawn.hpp"
#include "os/windows/wait_set.hpp"

// After windows.h.
#include <winternl.h>

namespace adverb::os {
namespace {

// Listing threads means listing the whole system's.
constexpr auto kRecountInterval = std::chrono::milliseconds(200);

// A toolhelp snapshot has the same facts, but takes system calls for each of thousands of threads.
std::vector<CLIENT_ID> threads_of(std::span<const DWORD> processes) {
  static const auto query = reinterpret_cast<decltype(&NtQuerySystemInformation)>(
      find_function("ntdll.dll", "NtQuerySystemInformation"));
  check(query != nullptr, "finding NtQuerySystemInformation");
  constexpr auto kLengthMismatch = static_cast<NTSTATUS>(0xc0000004);
  static std::vector<std::byte> buffer(64 << 10);
  NTSTATUS status = 0;
  while ((status = query(SystemProcessInformation, buffer.data(), buffer.size(), nullptr)) ==
         kLengthMismatch) {
    buffer.resize(2 * buffer.size());
  }
  if (!NT_SUCCESS(status)) fail("listing a job's threads", ERROR_GEN_FAILURE);

  std::vector<CLIENT_ID> found;
  for (const std::byte* next = buffer.data();;) {
    const auto& process = *reinterpret_cast<const SYSTEM_PROCESS_INFORMATION*>(next);
    const auto* const first = reinterpret_cast<const SYSTEM_THREAD_INFORMATION*>(&process + 1);
    if (std::ranges::count(processes, HandleToULong(process.UniqueProcessId)) != 0) {
      for (const auto& thread : std::span(first, process.NumberOfThreads))
        found.push_back(thread.ClientId);
    }
    if (process.NextEntryOffset == 0) return found;
    next += process.NextEntryOffset;
  }
}

}  // namespace

class TreeThread {
 public:
  TreeThread(DWORD id, DWORD process)
      : thread_(
            OpenThread(THREAD_SUSPEND_RESUME | THREAD_QUERY_INFORMATION | SYNCHRONIZE, FALSE, id)),
        process_(OpenProcess(PROCESS_QUERY_INFORMATION, FALSE, process)) {
    // Its number may have passed to another's thread since it was listed.
    if (thread_ && GetProcessIdOfThread(thread_.get()) != process) thread_.reset();
  }
  ~TreeThread() { resume(); }

  bool has_ended() const { return !thread_ || is_signalled(thread_.get()); }

  // Returns whether it had been running. Suspensions are counted, so a debugger's own outlasts
  // ours.
  bool suspend() {
    if (suspended_) return false;
    return suspended_ = SuspendThread(thread_.get()) != MAXDWORD;
  }
  void resume() {
    if (std::exchange(suspended_, false)) ResumeThread(thread_.get());
  }

  // Its time grows only at the system's tick, which one sample can miss, or catch by chance. So it
  // counts as computing while two of the last eight samples show growth.
  CoreSet sample() {
    FILETIME unused;
    FILETIME kernel{};
    FILETIME user{};
    GetThreadTimes(thread_.get(), &unused, &unused, &kernel, &user);
    const uint64_t time = ticks_of(kernel) + ticks_of(user);
    history_ = history_ << 1 | (time > std::exchange(time_, time));
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    if (std::popcount(history_) >= 2) GetProcessAffinityMask(process_.get(), &allowed, &all);
    return allowed;
  }

 private:
  KernelHandle thread_;
  KernelHandle process_;
  uint64_t time_ = 0;
  uint8_t history_ = 0;
  bool suspended_ = false;
};

class ProcessTree::State {
 public:
  explicit State(std::span<const std::string> words) {
    Spawned child = job.start(words, own_streams());
    child.release();
    command = make_handle(std::move(child.process));
    as<WaitSet>(events).put(command);
    as<WaitSet>(events).put(interrupts);
  }

  void recount() {
    std::erase_if(threads, [](const auto& entry) { return entry.second.has_ended(); });
    for (const auto& [process, thread] : threads_of(job.members()))
      threads.try_emplace(HandleToULong(thread), HandleToULong(thread), HandleToULong(process));
    counted_at = std::chrono::steady_clock::now();
  }

  void recount_if_stale() {
    if (std::chrono::steady_clock::now() - counted_at >= kRecountInterval) recount();
  }

  // Returns whether any had been running.
  bool suspend_known() {
    bool any = false;
    for (auto& [id, thread] : threads) any |= thread.suspend();
    return any;
  }

  JobObject job;
  Handle interrupts = catch_interrupts();
  Handle command;
  Handle events = make_handle(std::make_shared<WaitSet>());
  std::map<DWORD, TreeThread> threads;
  std::chrono::steady_clock::time_point counted_at{};
};

ProcessTree::ProcessTree(std::span<const std::string> command)
    : state_(std::make_unique<State>(command)) {}
ProcessTree::~ProcessTree() = default;

const Handle& ProcessTree::handle() const { return state_->events; }

std::optional<ProcessTree::Event> ProcessTree::take_event() {
  if (is_signalled(kernel_of(state_->command))) return Event::kEnded;
  if (take_interrupt(state_->interrupts)) return Event::kInterrupted;
  return std::nullopt;
}

CoreSet ProcessTree::busy_cores() {
  state_->recount_if_stale();
  CoreSet cores;
  for (auto& [id, thread] : state_->threads) cores |= thread.sample();
  return cores;
}

// Counting takes a while, in which the known threads should not run on.
void ProcessTree::stop() {
  state_->suspend_known();
  state_->recount_if_stale();
  state_->suspend_known();
}

// A thread may start another between being found and being suspended.
void ProcessTree::suspend() {
  do {
    state_->recount();
  } while (state_->suspend_known());
}

void ProcessTree::resume() {
  for (auto& [id, thread] : state_->threads) thread.resume();
}

// Windows has no Ctrl-Z, and no way to ask a process to end.
void ProcessTree::pause() {}
void unpause(uint32_t /*process*/) {}
bool can_ask_to_end() { return false; }
void ProcessTree::ask_to_end() { kill(); }

void ProcessTree::kill() { state_->job.end(1); }
int ProcessTree::finish() { return exit_code(kernel_of(state_->command)); }

}  // namespace adverb::os
