#include "os/windows/user.hpp"

#include <fmt/core.h>
#include <sddl.h>

#include <array>
#include <random>

#include "os/local_socket.hpp"

namespace adverb::os {
namespace {

struct Rights {
  std::string user;  // Empty if this user may not know.
  bool is_elevated = false;

  bool operator==(const Rights&) const = default;
};

Rights rights_of(HANDLE process) {
  HANDLE opened = nullptr;
  if (!OpenProcessToken(process, TOKEN_QUERY, &opened)) return {};
  const KernelHandle token(opened);
  struct {
    TOKEN_USER user;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> room;
  } found;
  TOKEN_ELEVATION elevation{};
  DWORD size = 0;
  wchar_t* text = nullptr;
  if (!GetTokenInformation(opened, TokenUser, &found, sizeof found, &size) ||
      !GetTokenInformation(opened, TokenElevation, &elevation, sizeof elevation, &size) ||
      !ConvertSidToStringSidW(found.user.User.Sid, &text)) {
    return {};
  }
  Rights rights{narrow(text), elevation.TokenIsElevated != 0};
  LocalFree(text);
  return rights;
}

const Rights& own_rights() {
  static const auto* const rights = new Rights(rights_of(GetCurrentProcess()));
  return *rights;
}

}  // namespace

const std::string& own_user() { return own_rights().user; }

bool is_equal_in_rights(HANDLE process) { return rights_of(process) == own_rights(); }

// It only keeps names apart, and access is decided by the whole of the rights. An elevated process
// counts as another user's, and so has a broker of its own.
uint32_t user_id() {
  return static_cast<uint32_t>(std::hash<std::string>()(own_user())) ^ own_rights().is_elevated;
}

std::string describe_user(uint32_t /*user*/) { return "another user"; }

SECURITY_ATTRIBUTES* only_this_user() {
  static SECURITY_ATTRIBUTES attributes = [] {
    const std::wstring rule = widen(fmt::format("D:P(A;;GA;;;{})", own_user()));
    PSECURITY_DESCRIPTOR descriptor = nullptr;
    check(ConvertStringSecurityDescriptorToSecurityDescriptorW(rule.c_str(), SDDL_REVISION_1,
                                                               &descriptor, nullptr),
          "describing this user's rights");
    return SECURITY_ATTRIBUTES{sizeof(SECURITY_ATTRIBUTES), descriptor, FALSE};
  }();
  return &attributes;
}

TemporaryFile open_temporary_file(std::string_view prefix, DWORD flags) {
  std::random_device random;
  std::array<wchar_t, MAX_PATH + 2> folder{};
  GetTempPathW(folder.size(), folder.data());
  const std::string path =
      fmt::format("{}{}{:08x}{:08x}", narrow(folder.data()), prefix, random(), random());
  const std::string what = "cannot create " + path + " in the folder that TMP names";
  const std::wstring name = widen(path);
  return {path, own(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, only_this_user(),
                                CREATE_NEW, flags, nullptr),
                    what.c_str())};
}

std::wstring object_name(std::wstring_view space, std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    const bool is_safe = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    plain +=
        is_safe ? std::string(1, letter) : fmt::format("-{:02x}", static_cast<uint8_t>(letter));
  }
  return std::wstring(space) + widen(plain);
}

}  // namespace adverb::os
