// How the C library's file functions consult the view.
#pragma once

#include <fcntl.h>

#include <exception>
#include <optional>

#include "preload/libc.hpp"
#include "preload/sysfs/view.hpp"
#include "preload/sysfs/working_folder.hpp"

namespace adverb::preload::sysfs {

// Gives `question(path)` for a path that may be in the view, and otherwise an empty answer, upon
// which the caller goes on to the real file system. Not inlined, to keep its guard and handler out
// of callers that then block (see NoCancellation). `folder` is as for openat.
template <typename Question>
[[gnu::noinline]] auto ask(const char* path, Question question, int folder = AT_FDCWD)
    -> decltype(question(path)) {
  PathBuffer whole;
  if (folder == AT_FDCWD && find_from_working_folder(path, whole)) path = whole.data();
  if (!may_be_in_view(path)) return {};
  const NoCancellation guard;
  try {
    return question(path);
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace adverb::preload::sysfs
