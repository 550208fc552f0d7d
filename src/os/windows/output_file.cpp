#include "os/output_file.hpp"

#include <fmt/core.h>

#include <array>

#include "os/children.hpp"
#include "os/windows/object.hpp"
#include "os/windows/user.hpp"

namespace adverb::os {
namespace {

constexpr DWORD kShareWithAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

BY_HANDLE_FILE_INFORMATION examine(const Handle& file) {
  BY_HANDLE_FILE_INFORMATION found;
  check(GetFileInformationByHandle(kernel_of(file), &found), "examining a file");
  return found;
}

// A console takes UTF-16, whatever its code page, and obeys escape sequences only when told to.
bool write_stream(DWORD which, std::string_view text) {
  const HANDLE stream = GetStdHandle(which);
  DWORD count = 0;
  if (DWORD mode = 0; GetConsoleMode(stream, &mode)) {
    const std::wstring wide = widen(text);
    SetConsoleMode(stream, mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    return WriteConsoleW(stream, wide.data(), wide.size(), &count, nullptr);
  }
  for (; !text.empty(); text.remove_prefix(count)) {
    if (!WriteFile(stream, text.data(), text.size(), &count, nullptr)) return false;
  }
  return true;
}

}  // namespace

uint32_t process_id() { return GetCurrentProcessId(); }

void write_to_standard_error(std::string_view text) noexcept {
  write_stream(STD_ERROR_HANDLE, text);
}

bool write_all(StandardStream stream, std::string_view text) {
  if (write_stream(stream == StandardStream::kOutput ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE, text))
    return true;
  check(GetLastError() == ERROR_BROKEN_PIPE || GetLastError() == ERROR_NO_DATA ||
            GetLastError() == ERROR_PIPE_NOT_CONNECTED,
        "writing output");
  return false;
}

OutputFile::OutputFile(const std::string& path, Contents contents) {
  const std::string what = "cannot write to " + path;
  const std::wstring name = widen(path);
  handle_ = make_handle(
      own(CreateFileW(name.c_str(), GENERIC_WRITE | FILE_READ_ATTRIBUTES, kShareWithAll, nullptr,
                      contents == Contents::kKeep ? OPEN_ALWAYS : CREATE_ALWAYS, 0, nullptr),
          what.c_str()));
}

bool OutputFile::append(std::span<const std::byte> record) const noexcept {
  OVERLAPPED at_end{};
  at_end.Offset = at_end.OffsetHigh = MAXDWORD;
  DWORD count = 0;
  return WriteFile(kernel_of(handle_), record.data(), record.size(), &count, &at_end) &&
         count == record.size();
}

// A lock keeps others from the bytes that it covers, so this one is far past the end.
void OutputFile::begin_with(std::span<const std::byte> header) const {
  OVERLAPPED place{};
  place.OffsetHigh = MAXLONG;
  LockFileEx(kernel_of(handle_), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
  const BY_HANDLE_FILE_INFORMATION file = examine(handle_);
  const bool is_begun = (file.nFileSizeLow | file.nFileSizeHigh) != 0 || append(header);
  UnlockFileEx(kernel_of(handle_), 0, 1, 0, &place);
  if (!is_begun) throw std::system_error(std::make_error_code(std::errc::io_error), "writing");
}

std::string OutputFile::identity() const {
  const BY_HANDLE_FILE_INFORMATION file = examine(handle_);
  return fmt::format("{:x}-{:x}-{:x}", file.dwVolumeSerialNumber, file.nFileIndexHigh,
                     file.nFileIndexLow);
}

std::string read_file(const std::string& path, size_t most) {
  const std::string what = "cannot read " + path;
  const std::wstring name = widen(path);
  const KernelHandle file = own(
      CreateFileW(name.c_str(), GENERIC_READ, kShareWithAll, nullptr, OPEN_EXISTING, 0, nullptr),
      what.c_str());
  std::string text;
  std::array<char, 4096> chunk;
  for (DWORD count = 1; count != 0; text.append(chunk.data(), count)) {
    check(ReadFile(file.get(), chunk.data(), std::min(chunk.size(), most - text.size()), &count,
                   nullptr),
          what.c_str());
  }
  return text;
}

std::string create_temporary_file(std::string_view prefix) {
  return open_temporary_file(prefix, 0).path;
}

}  // namespace adverb::os
