// Keeping named objects and temporary files to the user who made them.
#pragma once

#include "os/windows/win32.hpp"

namespace adverb::os {

// A security identifier, as in "S-1-5-21-…".
const std::string& own_user();
// Whether it is this user's, and as elevated as this process. An elevated one must not hand its
// memory to an ordinary one.
bool is_equal_in_rights(HANDLE process);

// For an object that nobody else can open.
SECURITY_ATTRIBUTES* only_this_user();

// With a new name, in the folder that TMP names.
struct TemporaryFile {
  std::string path;
  KernelHandle file;
};
TemporaryFile open_temporary_file(std::string_view prefix, DWORD flags);

// `name` within `space`. Windows would otherwise fold its case, and read parts of it as a path.
std::wstring object_name(std::wstring_view space, std::string_view name);

// An event that the user's processes find by name, in whichever session they are.
inline std::wstring event_name(std::string_view name) { return object_name(L"Global\\", name); }

}  // namespace adverb::os
