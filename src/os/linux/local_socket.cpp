// Calls that libc makes cancellation points are raw system calls here, since callers hold locks.
#include "os/local_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "os/linux/check.hpp"

namespace adverb::os {
namespace {

struct AbstractAddress {
  explicit AbstractAddress(std::string_view name)
      : size(offsetof(sockaddr_un, sun_path) + 1 +
             name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

struct alignas(cmsghdr) PassedHandles {
  std::array<char, CMSG_SPACE(sizeof(int) * LocalSocket::kMaxHandles)> space{};
};

Handle open_local(int type) {
  return Handle(check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "creating a local socket"));
}

Handle bind_local(int type, std::string_view name) {
  Handle handle = open_local(type | SOCK_NONBLOCK);
  const AbstractAddress address(name);
  const int result = ::bind(handle.native(), address.get(), address.size);
  if (result < 0 && errno == EADDRINUSE) return {};
  check(result, "naming a local socket");
  return handle;
}

Handle connect_local(int type, std::string_view name) {
  Handle handle = open_local(type);
  const AbstractAddress address(name);
  const long result =
      TEMP_FAILURE_RETRY(syscall(SYS_connect, handle.native(), address.get(), address.size));
  if (result < 0 && errno == ECONNREFUSED) return {};
  check(result, "connecting a local socket");
  return handle;
}

LocalSocket::Outcome local_failure() {
  // ETOOMANYREFS: this user has too many descriptors in flight, until some are received.
  const bool passing = errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS;
  return passing ? LocalSocket::Outcome::kWouldBlock : LocalSocket::Outcome::kClosed;
}

void await_local(const Handle& handle, short events) {
  pollfd watched{.fd = handle.native(), .events = events};
  syscall(SYS_ppoll, &watched, 1, nullptr, nullptr, 0);
}

}  // namespace

uint32_t user_id() { return geteuid(); }

std::string describe_user(uint32_t user) { return "user " + std::to_string(user); }

std::optional<LocalSocket> LocalSocket::connect(std::string_view name) {
  Handle handle = connect_local(SOCK_SEQPACKET, name);
  if (!handle) return std::nullopt;
  return LocalSocket(std::move(handle));
}

LocalSocket::Outcome LocalSocket::send(std::span<const std::byte> bytes,
                                       std::span<const Handle> handles) const {
  if (bytes.size() > kMaxMessage || handles.size() > kMaxHandles) {
    throw std::system_error(EMSGSIZE, std::generic_category(), "sending on a local socket");
  }
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  PassedHandles passed;
  if (!handles.empty()) {
    static_assert(sizeof(Handle) == sizeof(int));
    message.msg_control = &passed;
    message.msg_controllen = CMSG_SPACE(handles.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(handles.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), std::as_bytes(handles).data(), handles.size_bytes());
  }
  const long sent = syscall(SYS_sendmsg, handle_.native(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  return sent < 0 ? local_failure() : Outcome::kDone;
}

LocalSocket::Outcome LocalSocket::receive(std::vector<std::byte>& bytes,
                                          std::vector<Handle>& handles) const {
  std::array<std::byte, kMaxMessage> buffer;
  iovec data{buffer.data(), buffer.size()};
  PassedHandles passed;
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &passed, .msg_controllen = sizeof passed};
  const auto attempt = [&] {
    return syscall(SYS_recvmsg, handle_.native(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  };
  long size = attempt();
  // A peer that closed with messages unread resets the connection, ahead of what it had sent.
  if (size < 0 && errno == ECONNRESET) size = attempt();
  if (size < 0) return local_failure();
  handles.clear();
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int descriptor = 0;
      std::memcpy(&descriptor, CMSG_DATA(header) + at, sizeof descriptor);
      handles.emplace_back(descriptor);
    }
  }
  bytes.assign(buffer.begin(), buffer.begin() + size);
  return size == 0 ? Outcome::kClosed : Outcome::kDone;
}

void LocalSocket::await_message() const { await_local(handle_, POLLIN); }

void LocalSocket::await_room() const { await_local(handle_, POLLOUT); }

LocalSocket::Peer LocalSocket::peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  check(getsockopt(handle_.native(), SOL_SOCKET, SO_PEERCRED, &credentials, &size),
        "identifying a local socket's peer");
  return {credentials.uid, static_cast<uint32_t>(credentials.pid)};
}

std::optional<LocalListener> LocalListener::bind(std::string_view name) {
  Handle handle = bind_local(SOCK_SEQPACKET, name);
  if (!handle) return std::nullopt;
  check(listen(handle.native(), SOMAXCONN), "listening on a local socket");
  return LocalListener(std::move(handle));
}

std::optional<LocalSocket> LocalListener::accept() const {
  const int accepted = accept4(handle_.native(), nullptr, nullptr, SOCK_CLOEXEC);
  if (accepted < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return std::nullopt;
  return LocalSocket(Handle(check(accepted, "accepting a local connection")));
}

std::optional<Doorbell> Doorbell::bind(std::string_view name) {
  Handle handle = bind_local(SOCK_DGRAM, name);
  if (!handle) return std::nullopt;
  return Doorbell(std::move(handle));
}

bool Doorbell::exists(std::string_view name) {
  return static_cast<bool>(connect_local(SOCK_DGRAM, name));
}

bool Doorbell::ring(std::string_view name) const noexcept {
  const AbstractAddress address(name);
  const auto ring_from = [&](const Handle& sender) {
    const char nothing = 0;
    const long sent = syscall(SYS_sendto, sender.native(), &nothing, 1, MSG_DONTWAIT | MSG_NOSIGNAL,
                              address.get(), address.size);
    return sent < 0 ? errno : 0;
  };
  int error = ring_from(handle_);
  // Rings that stopped processes have not read count against their sender's buffer. From a fresh
  // socket, EAGAIN can only mean that this doorbell is already ringing.
  if (error == EAGAIN) error = ring_from(Handle(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
  return error != ECONNREFUSED;
}

void Doorbell::drain() const noexcept {
  constexpr long kBatch = 16;
  std::array<mmsghdr, kBatch> discarded{};
  while (syscall(SYS_recvmmsg, handle_.native(), discarded.data(), kBatch, MSG_DONTWAIT, nullptr) ==
         kBatch) {
  }
}

}  // namespace adverb::os
