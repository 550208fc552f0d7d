#include "os/windows/win32.hpp"

#include <algorithm>

namespace adverb::os {

KernelHandle adopt(HANDLE handle) {
  return KernelHandle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

KernelHandle own(HANDLE handle, const char* what) {
  check(handle != nullptr && handle != INVALID_HANDLE_VALUE, what);
  return KernelHandle(handle);
}

bool is_wine() {
  static const bool answer =
      GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr;
  return answer;
}

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                  wide.data(), static_cast<int>(wide.size())));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), 0);
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                   bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

KernelHandle make_event() {
  return own(CreateEventW(nullptr, TRUE, FALSE, nullptr), "making an event");
}

KernelHandle make_timer() {
  constexpr DWORD kHighResolution = 2;  // CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
  return own(
      CreateWaitableTimerExW(nullptr, nullptr, CREATE_WAITABLE_TIMER_MANUAL_RESET | kHighResolution,
                             TIMER_ALL_ACCESS),
      "making a timer");
}

void set_timer(HANDLE timer, std::chrono::nanoseconds from_now) noexcept {
  const LARGE_INTEGER due{.QuadPart = -(std::max<int64_t>(from_now.count(), 0) / 100 + 1)};
  SetWaitableTimer(timer, &due, 0, nullptr, nullptr, FALSE);
}

uint64_t start_time(HANDLE process) {
  FILETIME started{};
  FILETIME unused;
  GetProcessTimes(process, &started, &unused, &unused, &unused);
  return ticks_of(started);
}

KernelHandle open_process(DWORD id, uint64_t started, DWORD access) {
  KernelHandle process(
      OpenProcess(access | PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, id));
  if (process && (start_time(process.get()) != started || is_signalled(process.get()))) return {};
  return process;
}

}  // namespace adverb::os
