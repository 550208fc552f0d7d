// stat, access and their relatives, for the view. Each asks about a real file of the same kind.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "preload/sysfs/folder_handle.hpp"
#include "preload/sysfs/lookup.hpp"

extern "C" char* __realpath_chk(const char* path, char* resolved, size_t room) noexcept;

namespace adverb::preload::sysfs {
namespace {

const char* stand_in(const char* path, int folder = AT_FDCWD) {
  const std::optional<Kind> kind = ask(path, kind_of, folder);
  if (!kind) return path;
  switch (*kind) {
    case Kind::kFolder: return "/proc/sys";
    case Kind::kAttribute: return "/proc/version";
    default: return "/dev/null";
  }
}

// Programs that walk a tree take a repeated inode number for a cycle.
template <typename Inode, typename Query>
int query_status(int folder, const char* path, Inode& inode, Query query) {
  const char* real = stand_in(path, folder);
  const int result = query(real);
  if (result == 0 && real != path) inode = ask(path, inode_of);
  return result;
}

// The view has no links.
std::optional<char*> resolve_in_view(const char* requested, char* resolved) {
  return ask(requested, [resolved](const char* path) -> std::optional<char*> {
    if (!kind_of(path)) return std::nullopt;
    const std::string whole = normalised(path);
    if (resolved == nullptr) return strdup(whole.c_str());
    resolved[whole.copy(resolved, PATH_MAX - 1)] = '\0';
    return resolved;
  });
}

}  // namespace
}  // namespace adverb::preload::sysfs

using adverb::preload::sysfs::query_status;
using adverb::preload::sysfs::relative_to;
using adverb::preload::sysfs::resolve_in_view;
using adverb::preload::sysfs::stand_in;

ADVERB_EXPORT int stat(const char* path, struct stat* status) noexcept {
  return query_status(AT_FDCWD, path, status->st_ino,
                      [&](const char* real) { return ADVERB_NEXT(stat)(real, status); });
}

ADVERB_EXPORT int lstat(const char* path, struct stat* status) noexcept {
  return query_status(AT_FDCWD, path, status->st_ino,
                      [&](const char* real) { return ADVERB_NEXT(lstat)(real, status); });
}

ADVERB_EXPORT int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return relative_to(folder, path, [&](const char* name) {
    return query_status(folder, name, status->st_ino, [&](const char* real) {
      return ADVERB_NEXT(fstatat)(folder, real, status, flags);
    });
  });
}

ADVERB_EXPORT int statx(int folder, const char* path, int flags, unsigned mask,
                        struct statx* status) noexcept {
  return relative_to(folder, path, [&](const char* name) {
    return query_status(folder, name, status->stx_ino, [&](const char* real) {
      return ADVERB_NEXT(statx)(folder, real, flags, mask, status);
    });
  });
}

// What programs built for glibc before 2.33 call. A 64-bit system has one version of the structure.
ADVERB_EXPORT int __xstat(int, const char* path, struct stat* status) { return stat(path, status); }

ADVERB_EXPORT int __lxstat(int, const char* path, struct stat* status) {
  return lstat(path, status);
}

ADVERB_EXPORT int __fxstatat(int, int folder, const char* path, struct stat* status, int flags) {
  return fstatat(folder, path, status, flags);
}

ADVERB_EXPORT int access(const char* path, int mode) noexcept {
  return ADVERB_NEXT(access)(stand_in(path), mode);
}

ADVERB_EXPORT int eaccess(const char* path, int mode) noexcept {
  return ADVERB_NEXT(eaccess)(stand_in(path), mode);
}

ADVERB_EXPORT int faccessat(int folder, const char* path, int mode, int flags) noexcept {
  return relative_to(folder, path, [&](const char* name) {
    return ADVERB_NEXT(faccessat)(folder, stand_in(name, folder), mode, flags);
  });
}

ADVERB_EXPORT ssize_t readlink(const char* path, char* target, size_t room) noexcept {
  return ADVERB_NEXT(readlink)(stand_in(path), target, room);
}

ADVERB_EXPORT char* realpath(const char* path, char* resolved) noexcept {
  if (const auto found = resolve_in_view(path, resolved)) return *found;
  // Asked for realpath, dlsym can give that of glibc 2.2, which refuses a null `resolved`.
  return ADVERB_NEXT(__realpath_chk)(path, resolved, PATH_MAX);
}

ADVERB_EXPORT char* __realpath_chk(const char* path, char* resolved, size_t room) noexcept {
  if (room < PATH_MAX) return ADVERB_NEXT(__realpath_chk)(path, resolved, room);
  return realpath(path, resolved);
}

ADVERB_EXPORT ssize_t getxattr(const char* path, const char* name, void* value,
                               size_t size) noexcept {
  return ADVERB_NEXT(getxattr)(stand_in(path), name, value, size);
}

ADVERB_EXPORT ssize_t lgetxattr(const char* path, const char* name, void* value,
                                size_t size) noexcept {
  return ADVERB_NEXT(lgetxattr)(stand_in(path), name, value, size);
}

ADVERB_EXPORT_ALIAS(stat64, stat);
ADVERB_EXPORT_ALIAS(lstat64, lstat);
ADVERB_EXPORT_ALIAS(fstatat64, fstatat);
ADVERB_EXPORT_ALIAS(__xstat64, __xstat);
ADVERB_EXPORT_ALIAS(__lxstat64, __lxstat);
ADVERB_EXPORT_ALIAS(__fxstatat64, __fxstatat);
ADVERB_EXPORT_ALIAS(euidaccess, eaccess);
