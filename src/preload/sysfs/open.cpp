// open, fopen and their relatives, for the view. An attribute opens as a snapshot in memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "os/handle.hpp"
#include "preload/cm/device_file.hpp"
#include "preload/sysfs/folder_handle.hpp"
#include "preload/sysfs/lookup.hpp"

extern "C" int __open_2(const char* path, int flags);
extern "C" int __openat_2(int folder, const char* path, int flags);

namespace adverb::preload::sysfs {
namespace {

int open_snapshot(const std::string& text, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) return errno = EACCES, -1;
  if ((flags & O_DIRECTORY) != 0) return errno = ENOTDIR, -1;
  os::Handle file(memfd_create("adverb-sysfs", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  if (!file || pwrite(file.native(), text.data(), text.size(), 0) < 0) return -1;
  return file.release();
}

// A descriptor, or -1 with errno set, or nothing if the path is not the view's.
std::optional<int> open_in_view(const char* requested, int flags, int folder = AT_FDCWD) {
  const auto open_node = [flags](const char* path) -> std::optional<int> {
    if (const auto text = read_attribute(path)) return open_snapshot(*text, flags);
    const std::optional<Kind> kind = kind_of(path);
    if (kind == Kind::kFolder) return open_folder_handle(path, flags);
    if (kind == Kind::kVerbsNode) return ADVERB_NEXT(open)("/dev/null", flags & ~O_CREAT);
    if (kind == Kind::kConnectionManagerNode) return cm::open_channel(flags);
    return std::nullopt;
  };
  return ask(requested, open_node, folder);
}

mode_t creation_mode(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

}  // namespace
}  // namespace adverb::preload::sysfs

using adverb::preload::sysfs::creation_mode;
using adverb::preload::sysfs::open_in_view;
using adverb::preload::sysfs::relative_to;

ADVERB_EXPORT int open(const char* path, int flags, ...) {
  if (const auto file = open_in_view(path, flags)) return *file;
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return ADVERB_NEXT(open)(path, flags, mode);
}

ADVERB_EXPORT int openat(int folder, const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return relative_to(folder, path, [&](const char* name) {
    if (const auto file = open_in_view(name, flags, folder)) return *file;
    return ADVERB_NEXT(openat)(folder, name, flags, mode);
  });
}

// What programs built with _FORTIFY_SOURCE call.
ADVERB_EXPORT int __open_2(const char* path, int flags) {
  if (const auto file = open_in_view(path, flags)) return *file;
  return ADVERB_NEXT(__open_2)(path, flags);
}

ADVERB_EXPORT int __openat_2(int folder, const char* path, int flags) {
  return relative_to(folder, path, [&](const char* name) {
    if (const auto file = open_in_view(name, flags, folder)) return *file;
    return ADVERB_NEXT(__openat_2)(folder, name, flags);
  });
}

ADVERB_EXPORT FILE* fopen(const char* path, const char* mode) {
  const bool reads_only = mode[0] == 'r' && strchr(mode, '+') == nullptr;
  if (const auto file = open_in_view(path, (reads_only ? O_RDONLY : O_RDWR) | O_CLOEXEC))
    return *file < 0 ? nullptr : fdopen(*file, mode);
  return ADVERB_NEXT(fopen)(path, mode);
}

ADVERB_EXPORT_ALIAS(open64, open);
ADVERB_EXPORT_ALIAS(openat64, openat);
ADVERB_EXPORT_ALIAS(__open64_2, __open_2);
ADVERB_EXPORT_ALIAS(__openat64_2, __openat_2);
ADVERB_EXPORT_ALIAS(fopen64, fopen);
