#include "os/error.hpp"

#include "os/windows/win32.hpp"

namespace adverb::os {
namespace {

class ErrnoCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "errno"; }

  std::error_condition default_error_condition(int value) const noexcept override {
    return static_cast<std::errc>(value);
  }

  std::string message(int value) const override {
    switch (static_cast<std::errc>(value)) {
      case std::errc::address_in_use: return "Address already in use";
      case std::errc::address_not_available: return "Cannot assign requested address";
      case std::errc::message_size: return "Message too long";
      case std::errc::no_buffer_space: return "No buffer space available";
      case std::errc::timed_out: return "Connection timed out";
      default: return std::generic_category().message(value);
    }
  }
};

}  // namespace

std::error_code error_of(std::errc code) {
  static const ErrnoCategory category;
  return {static_cast<int>(code), category};
}

std::error_code error_of(DWORD code) {
  using enum std::errc;
  switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return error_of(no_such_file_or_directory);
    case ERROR_ACCESS_DENIED:
    case WSAEACCES: return error_of(permission_denied);
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT: return error_of(not_enough_memory);
    case WSAEWOULDBLOCK: return error_of(resource_unavailable_try_again);
    case WSAEADDRINUSE: return error_of(address_in_use);
    case WSAEADDRNOTAVAIL: return error_of(address_not_available);
    case WSAEMSGSIZE: return error_of(message_size);
    case WSAEINVAL: return error_of(invalid_argument);
    case WSAENOBUFS: return error_of(no_buffer_space);
    default: return {static_cast<int>(code), std::system_category()};
  }
}

void fail(const std::string& what, DWORD code) { throw std::system_error(error_of(code), what); }

}  // namespace adverb::os
