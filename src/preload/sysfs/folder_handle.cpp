#include "preload/sysfs/folder_handle.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/handle.hpp"
#include "preload/sysfs/lookup.hpp"

namespace adverb::preload::sysfs {
namespace {

constexpr mode_t kHandleMode = S_IFREG | S_ISVTX | 0555;
constexpr std::string_view kHandleLabel = "adverb:";

// The kernel shows a file in memory as "/memfd:NAME (deleted)". Empty for any other descriptor.
std::string_view folder_behind(int descriptor, PathBuffer& buffer) {
  std::array<char, 40> link{};
  fmt::format_to(link.data(), "/proc/thread-self/fd/{}", descriptor);
  constexpr std::string_view kBefore = "/memfd:";
  const std::string_view target = deleted_target(link.data(), buffer);
  if (!target.starts_with(kBefore) || !target.substr(kBefore.size()).starts_with(kHandleLabel))
    return {};
  return target.substr(kBefore.size() + kHandleLabel.size());
}

}  // namespace

std::string_view deleted_target(const char* link, PathBuffer& buffer) {
  const int before = errno;
  const long size = syscall(SYS_readlinkat, AT_FDCWD, link, buffer.data(), buffer.size());
  errno = before;

  constexpr std::string_view kMark = " (deleted)";
  const std::string_view target(buffer.data(), size > 0 ? size : 0);
  return target.ends_with(kMark) ? target.substr(0, target.size() - kMark.size()) : "";
}

bool join(std::string_view folder, const char* name, PathBuffer& path) {
  if (folder.empty()) return false;
  const auto written = fmt::format_to_n(path.data(), path.size() - 1, "{}/{}", folder, name);
  *written.out = '\0';
  return written.size < path.size();
}

int open_folder_handle(const char* path, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) return errno = EISDIR, -1;
  const std::string name = std::string(kHandleLabel) + normalised(path);
  os::Handle file(memfd_create(name.c_str(), (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  return file && fchmod(file.native(), kHandleMode) == 0 ? file.release() : -1;
}

bool find_path(int folder, const char* name, PathBuffer& path) {
  PathBuffer link;
  return name[0] != '/' && join(folder_behind(folder, link), name, path);
}

void describe_folder_handle(int descriptor, struct stat& status) {
  PathBuffer path;
  if (status.st_mode == kHandleMode && find_path(descriptor, ".", path)) stat(path.data(), &status);
}

}  // namespace adverb::preload::sysfs
