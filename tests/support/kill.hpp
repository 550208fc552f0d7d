// Ending a process outright, for tests that run on Linux and on Windows.
#pragma once

#include <cstdint>

#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <csignal>
#endif

namespace adverb::test {

// By signal 9, or with status 9.
inline void kill_process(uint32_t id) {
#if defined(_WIN32)
  const HANDLE process = OpenProcess(PROCESS_TERMINATE, FALSE, id);
  TerminateProcess(process, 9);
  CloseHandle(process);
#else
  kill(static_cast<pid_t>(id), SIGKILL);
#endif
}

}  // namespace adverb::test
