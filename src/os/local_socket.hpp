// Sockets between the processes of one host. Their names are in no file system, and vanish with
// the last handle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/handle.hpp"

namespace adverb::os {

// The effective user of this process.
uint32_t user_id();
// Another one, as the subject of a sentence.
std::string describe_user(uint32_t user);

// A connection that carries whole messages, and handles with them.
class LocalSocket {
 public:
  enum class Outcome { kDone, kWouldBlock, kClosed };
  struct Peer {
    uint32_t user;
    uint32_t process;  // 0 if it is in a PID namespace that this process cannot see.
  };
  static constexpr size_t kMaxMessage = 4096;
  static constexpr size_t kMaxHandles = 4;

  explicit LocalSocket(Handle handle) : handle_(std::move(handle)) {}
  // Nothing if nobody listens at `name`.
  static std::optional<LocalSocket> connect(std::string_view name);

  // Neither of these blocks. Handles that this process has no room for are missing from `handles`.
  Outcome send(std::span<const std::byte> bytes, std::span<const Handle> handles) const;
  Outcome receive(std::vector<std::byte>& bytes, std::vector<Handle>& handles) const;
  void await_message() const;
  void await_room() const;

  Peer peer() const;
  const Handle& handle() const { return handle_; }

 private:
  Handle handle_;
};

class LocalListener {
 public:
  // Nothing if the name is taken.
  static std::optional<LocalListener> bind(std::string_view name);

  // Nothing if nobody is waiting. Throws if this process has no room for the connection.
  std::optional<LocalSocket> accept() const;
  const Handle& handle() const { return handle_; }

 private:
  explicit LocalListener(Handle handle) : handle_(std::move(handle)) {}
  Handle handle_;
};

// A name that one process holds and any other can ring, which makes its handle readable.
class Doorbell {
 public:
  // Nothing if the name is taken.
  static std::optional<Doorbell> bind(std::string_view name);
  static bool exists(std::string_view name);

  // Never blocks. False if nobody holds `name`.
  bool ring(std::string_view name) const noexcept;
  void drain() const noexcept;
  const Handle& handle() const { return handle_; }

 private:
  explicit Doorbell(Handle handle) : handle_(std::move(handle)) {}
  Handle handle_;
};

}  // namespace adverb::os
