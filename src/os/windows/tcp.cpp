#include "os/tcp.hpp"

#include <fmt/core.h>

#include "os/windows/socket.hpp"

// After winsock2.h.
#include <mstcpip.h>

namespace adverb::os {
namespace {

using AddressList = std::unique_ptr<ADDRINFOW, decltype(&FreeAddrInfoW)>;

// Closing a connection that has unread input resets it, and the other end then loses what it has
// not read either.
class Connection final : public Socket {
 public:
  using Socket::Socket;
  ~Connection() override {
    shutdown(get(), SD_SEND);
    constexpr int kMostReads = 64;  // The other end may never stop.
    std::array<char, 4096> rest;
    for (int reads = 0; reads < kMostReads; ++reads) {
      if (recv(get(), rest.data(), rest.size(), 0) <= 0) break;
    }
  }
};

// "localhost" would be ::1 first, and Windows takes two seconds to give up on a closed port.
AddressList look_up(const std::string& host, uint16_t port, int flags) {
  const std::wstring name = widen(host == "localhost" ? "127.0.0.1" : host);
  start_winsock();
  const ADDRINFOW hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  ADDRINFOW* found = nullptr;
  const bool known = GetAddrInfoW(name.c_str(), std::to_wstring(port).c_str(), &hints, &found) == 0;
  return {known ? found : nullptr, FreeAddrInfoW};
}

// Returns Winsock's error, or 0.
int connect_within(const Socket& socket, const ADDRINFOW& address,
                   std::chrono::milliseconds limit) {
  if (::connect(socket.get(), address.ai_addr, static_cast<int>(address.ai_addrlen)) == 0) return 0;
  int error = WSAGetLastError();
  if (error != WSAEWOULDBLOCK) return error;
  timeval time{static_cast<long>(limit.count() / 1000),
               static_cast<long>(limit.count() % 1000 * 1000)};
  if (!socket.await_room(&time)) return WSAETIMEDOUT;
  int size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, reinterpret_cast<char*>(&error), &size);
  return error;
}

}  // namespace

// The system answers these probes for a process that is suspended, and gives up after ten.
TcpStream::TcpStream(Handle handle) : handle_(std::move(handle)) {
  const Socket& socket = as<Socket>(handle_);
  DWORD unused = 0;
  socket.set(IPPROTO_TCP, TCP_NODELAY, TRUE);
  socket.control(SIO_KEEPALIVE_VALS, tcp_keepalive{1, 2000, 1000}, unused);
}

TcpStream TcpStream::connect(const std::string& host, uint16_t port,
                             std::chrono::milliseconds limit) {
  const AddressList list = look_up(host, port, 0);
  if (!list) throw std::invalid_argument(fmt::format("no host is known as '{}'", host));

  int cause = 0;
  for (const ADDRINFOW* address = list.get(); address != nullptr; address = address->ai_next) {
    const auto socket = std::make_shared<Connection>(Socket::open(address->ai_family, SOCK_STREAM));
    cause = connect_within(*socket, *address, limit);
    if (cause == 0) return TcpStream(make_handle(socket));
  }
  throw std::system_error(error_of(cause));
}

bool TcpStream::send(std::span<const std::byte> bytes) const noexcept {
  const Socket& socket = as<Socket>(handle_);
  while (!bytes.empty()) {
    const int count = ::send(socket.get(), reinterpret_cast<const char*>(bytes.data()),
                             static_cast<int>(bytes.size()), 0);
    if (count < 0 && (WSAGetLastError() != WSAEWOULDBLOCK || !socket.await_room())) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

std::optional<size_t> TcpStream::receive(std::span<std::byte> buffer) const noexcept {
  const int count = recv(as<Socket>(handle_).get(), reinterpret_cast<char*>(buffer.data()),
                         static_cast<int>(buffer.size()), 0);
  if (count > 0) return count;
  if (count < 0 && WSAGetLastError() == WSAEWOULDBLOCK) return 0;
  return std::nullopt;
}

IpAddress TcpStream::local_address() const { return as<Socket>(handle_).bound_address(); }

// Not SO_REUSEADDR, which here would let two listen on one port.
TcpListener::TcpListener(const std::string& host, uint16_t port) {
  const std::string what = fmt::format("cannot listen on {} port {}", host, port);
  AddressList address = look_up(host, port, AI_NUMERICHOST);
  if (!address) address = look_up("::", port, AI_NUMERICHOST);
  check(address != nullptr, what.c_str());

  const auto socket = std::make_shared<Socket>(Socket::open(address->ai_family, SOCK_STREAM));
  if (address->ai_family == AF_INET6) socket->set(IPPROTO_IPV6, IPV6_V6ONLY, FALSE);
  check(::bind(socket->get(), address->ai_addr, static_cast<int>(address->ai_addrlen)) == 0 &&
            listen(socket->get(), SOMAXCONN) == 0,
        what.c_str());
  handle_ = make_handle(socket);
}

// An accepted socket starts with its listener's event.
std::optional<TcpStream> TcpListener::accept() const {
  const SOCKET accepted = ::accept(as<Socket>(handle_).get(), nullptr, nullptr);
  if (accepted == INVALID_SOCKET &&
      (WSAGetLastError() == WSAEWOULDBLOCK || WSAGetLastError() == WSAECONNRESET)) {
    return std::nullopt;
  }
  const auto socket = std::make_shared<Connection>(accepted);
  socket->read_signal();
  return TcpStream(make_handle(socket));
}

uint16_t TcpListener::port() const { return as<Socket>(handle_).bound_port(); }

std::string host_name() {
  std::array<wchar_t, 256> name{};
  DWORD size = name.size();
  GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size);
  return narrow(name.data());
}

}  // namespace adverb::os
