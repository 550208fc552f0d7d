// The system's headers, and what every use of them needs: ownership, errors, UTF-16 and waiting.
#pragma once

#define WIN32_LEAN_AND_MEAN
// clang-format off
#include <winsock2.h>  // Before windows.h.
#include <windows.h>
// clang-format on

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace adverb::os {

struct KernelHandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using KernelHandle = std::unique_ptr<void, KernelHandleCloser>;

// The layers above know errors as std::errc, so those that they tell apart are translated.
std::error_code error_of(DWORD code);
[[noreturn]] void fail(const std::string& what, DWORD code = GetLastError());
inline void check(bool succeeded, const char* what) {
  if (succeeded) return;
  const DWORD code = GetLastError();
  fail(what, code);
}

// Functions fail with either of two values. This is empty for both,
KernelHandle adopt(HANDLE handle);
// and this throws.
KernelHandle own(HANDLE handle, const char* what);

bool is_wine();

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

// An event that stays set until it is reset.
KernelHandle make_event();
inline bool is_signalled(HANDLE handle) { return WaitForSingleObject(handle, 0) == WAIT_OBJECT_0; }

// A plain timeout is only as fine as the system's tick, usually 15.6 ms. This timer is finer, and
// stays signalled until it is set again.
KernelHandle make_timer();
void set_timer(HANDLE timer, std::chrono::nanoseconds from_now) noexcept;

inline uint64_t ticks_of(FILETIME time) {
  return uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
}
// With its number, this names a process for all time.
uint64_t start_time(HANDLE process);
// Empty if that process has ended.
KernelHandle open_process(DWORD id, uint64_t started, DWORD access);

}  // namespace adverb::os
