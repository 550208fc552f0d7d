#include "control/connection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "os/daemon.hpp"
#include "os/error.hpp"
#include "os/poller.hpp"

namespace adverb::control {
namespace {

std::vector<std::string> server_command(const Scope& scope, const char* server) {
  const std::optional<std::string> program = os::find_companion("adverb");
  if (!program) {
    throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory),
                            fmt::format("cannot start the {}: the adverb command is not on the "
                                        "PATH, nor installed with this program or library",
                                        server));
  }
  return {*program, server, "--port", std::to_string(scope.port), "--scope", scope.job};
}

}  // namespace

std::optional<Connection> Connection::find(const Scope& scope, const char* server) {
  const std::string name = scope.socket_prefix() + server;
  std::optional<os::LocalSocket> socket = os::LocalSocket::connect(name);
  if (!socket) return std::nullopt;
  if (const uint32_t user = socket->peer().user; user != os::user_id()) {
    throw std::system_error(std::make_error_code(std::errc::permission_denied),
                            fmt::format("{} holds the {}'s socket @{}; set ADVERB_SCOPE "
                                        "to any name to use another",
                                        os::describe_user(user), server, name));
  }
  return Connection(std::move(*socket));
}

// Several processes may start a broker at once. The one that binds the name stays.
Connection Connection::find_or_start(const Scope& scope, const char* server) {
  using namespace std::chrono_literals;
  if (auto connection = find(scope, server)) return std::move(*connection);
  const std::vector<std::string> command = server_command(scope, server);
  os::Poller timer;
  for (int start = 0; start < 10; ++start) {
    os::spawn_detached(command);
    for (auto pause = 500us; pause < 500ms; pause += pause / 4) {
      timer.wait(std::chrono::steady_clock::now() + pause);
      if (auto connection = find(scope, server)) return std::move(*connection);
    }
  }
  throw std::system_error(
      os::error_of(std::errc::timed_out),
      fmt::format("the {1} does not start; run `{0} {1}` to see why", command[0], server));
}

void Connection::send(const Message& message) {
  for (;;) {
    switch (socket_.send(message.bytes, message.handles)) {
      case os::LocalSocket::Outcome::kDone: return;
      case os::LocalSocket::Outcome::kClosed: throw BrokerLost();
      case os::LocalSocket::Outcome::kWouldBlock: socket_.await_room();
    }
  }
}

Message Connection::await(Kind kind) {
  for (;;) {
    socket_.await_message();
    std::optional<Message> message = receive();
    if (!message) continue;
    if (message->kind() == kind) return std::move(*message);
    backlog_.push_back(std::move(*message));
  }
}

std::optional<Message> Connection::poll() {
  if (backlog_.empty()) return receive();
  Message message = std::move(backlog_.front());
  backlog_.pop_front();
  return message;
}

std::optional<Message> Connection::take_from_backlog(Kind kind) {
  const auto found = std::find_if(backlog_.begin(), backlog_.end(),
                                  [&](const Message& kept) { return kept.kind() == kind; });
  if (found == backlog_.end()) return std::nullopt;
  Message message = std::move(*found);
  backlog_.erase(found);
  return message;
}

std::optional<Message> Connection::receive() {
  Message message;
  const auto outcome = socket_.receive(message.bytes, message.handles);
  if (outcome == os::LocalSocket::Outcome::kClosed) throw BrokerLost();
  if (outcome == os::LocalSocket::Outcome::kWouldBlock) return std::nullopt;
  return message;
}

}  // namespace adverb::control
