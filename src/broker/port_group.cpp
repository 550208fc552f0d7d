#include "broker/port_group.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "control/port_messages.hpp"
#include "wire/packet.hpp"

namespace adverb::broker {

using control::Message;
using Sharing = os::UdpSocket::Sharing;

namespace {

bool can_bind(uint16_t port, Sharing sharing) {
  try {
    os::UdpSocket::bind(port, sharing);
    return true;
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::address_in_use) return false;
    throw;
  }
}

std::string port_held_by(uint16_t port, std::string_view holder) {
  return fmt::format(
      "UDP port {} is held by {}, so other hosts are out of reach; set ADVERB_PORT to one free "
      "port on every host",
      port, holder);
}

}  // namespace

PortGroup::PortGroup(Server& server, Directory& directory, uint16_t port)
    : server_(server), directory_(directory), port_(port) {
  server.add(*this);
  server.on<control::OpenPort>([this](SessionId session, const auto& request, Message&) {
    if (const auto own = assigned_.find(session); request.lacks_socket && own != assigned_.end()) {
      const os::Handle socket = vault_->at(own->second);
      const control::PortGranted granted{own->second};
      server_.send(session, Message(granted, {&socket, &vault_->handle()}));
    }
    serve_request(session, request.slot);
  });
  server.on<control::RestorePort>([this](SessionId session, const auto& request, Message& message) {
    restore(session, request.index, message.take_handle(0));
  });
  directory.on_slot_added([this](SessionId session) {
    if (assigned_.contains(session)) update_steering();
  });
}

void PortGroup::grant(SessionId session, Done done) {
  Waiter waiter{session, std::move(done), server_.now() + kHandoverTime};
  if (!try_to_grant(waiter)) waiters_.push_back(std::move(waiter));
}

void PortGroup::send(const os::UdpRoute& route, std::span<std::byte> datagram) {
  const os::Datagrams one{route, datagram};
  if (own_) own_->send({&one, 1});
}

bool PortGroup::has_unread_packets(SessionId session) const {
  const auto socket = assigned_.find(session);
  return socket != assigned_.end() && os::UdpSocket(vault_->at(socket->second)).has_unread();
}

void PortGroup::on_leave(SessionId session) {
  const auto gone = assigned_.find(session);
  if (gone == assigned_.end()) return;
  spare_.insert(gone->second);
  assigned_.erase(gone);
  try {
    update_steering();
  } catch (const std::system_error&) {
    // Until the next change, packets for the dead process go to a socket that nobody reads.
  }
}

Time PortGroup::advance(Time now) {
  if (is_taking_over()) take_over();
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    if (!try_to_grant(waiter)) waiters_.push_back(std::move(waiter));
  }
  if (vault_ && assigned_.empty() && unaccounted_.empty() && !needed_()) close();
  return waiters_.empty() && !is_taking_over() ? kNever : now + std::chrono::milliseconds(10);
}

void PortGroup::serve_request(SessionId asker, control::Slot slot) {
  const auto answer = [this, asker](int error, const std::string& reason) {
    control::PortOpened result{error};
    reason.copy(result.reason.data(), result.reason.size() - 1);
    server_.send(asker, Message(result));
  };
  const std::optional<SessionId> holder = directory_.holder(slot);
  if (!holder) return answer(0, "");  // Packets for it will go unanswered, as they should.
  grant(*holder, answer);
}

bool PortGroup::try_to_grant(const Waiter& waiter) {
  if (is_taking_over() && server_.now() < waiter.give_up_at) return false;
  std::pair<int, std::string> result;
  try {
    const auto member = directory_.members().find(waiter.session);
    if (member == directory_.members().end()) {
      // It has died, and needs none.
    } else if (!member->second.restored) {
      if (server_.now() < waiter.give_up_at) return false;  // It may have a socket already.
    } else if (own_ || (!vault_ && open())) {
      assign(waiter.session);
    } else if (!can_bind(port_, Sharing::kGroup)) {
      result = {EADDRINUSE, port_held_by(port_, "another user, another program or Soft-RoCE")};
    } else if (server_.now() >= waiter.give_up_at || (waited_in_vain_ && directory_.complete())) {
      waited_in_vain_ = true;
      result = {EADDRINUSE, port_held_by(port_, "another of your jobs, or a stopped process")};
    } else {
      return false;
    }
  } catch (const std::system_error& error) {
    result = {error.code().value(), fmt::format("cannot share UDP port {}", port_)};
  }
  waiter.done(result.first, result.second);
  return true;
}

// Joining a group that exists would succeed, and take its packets. So the port must be wholly free.
bool PortGroup::open() {
  if (!can_bind(port_, Sharing::kExclusive)) return false;
  os::Vault vault;
  vault.append(os::UdpSocket::bind(port_, Sharing::kGroup).handle());
  vault_ = std::move(vault);
  size_ = 1;
  waited_in_vain_ = false;
  start_receiving();
  return true;
}

void PortGroup::restore(SessionId session, uint32_t index, os::Handle vault) {
  if (!vault_ && !vault) throw std::runtime_error("there was no room for a vault");
  if (!vault_) vault_.emplace(std::move(vault));
  unaccounted_.erase(index);
  assigned_[session] = index;
  is_taking_over() ? take_over() : update_steering();
}

void PortGroup::take_over() try {
  for (size_ = 0; vault_->at(size_);) ++size_;
  start_receiving();
  for (uint32_t index = 1; index < size_; ++index) {
    if (!spare_.contains(index)) unaccounted_.insert(index);
  }
  for (const auto& [session, index] : assigned_) unaccounted_.erase(index);
  update_steering();
} catch (const std::system_error&) {
  // Where socket 0 closes with its broker, the port may not be free yet. advance() tries again.
  stop_receiving();
}

void PortGroup::start_receiving() {
  os::UdpSocket socket(vault_->at(0));
  buffer_.resize(os::UdpSocket::kReceiveBytes);
  own_token_ = server_.watch(socket.handle(), [this] { receive(); });
  own_ = std::move(socket);
}

void PortGroup::stop_receiving() {
  if (own_) server_.unwatch(own_->handle(), own_token_);
  own_.reset();
}

void PortGroup::receive() {
  constexpr int kFairShare = 64;
  os::Datagrams train;
  for (int count = 0; count < kFairShare && own_->receive({&train, 1}, buffer_) == 1; ++count) {
    for (std::span<std::byte> rest = train.bytes; !rest.empty();) {
      const size_t size = std::min<size_t>(rest.size(), train.segment_bytes);
      receiver_({train.route, rest.first(size)});
      rest = rest.subspan(size);
    }
  }
}

void PortGroup::assign(SessionId session) {
  if (assigned_.contains(session)) return;
  const uint32_t index = free_index();
  os::UdpSocket socket(vault_->at(index));
  for (os::Datagrams stale; socket.receive({&stale, 1}, buffer_) == 1;) {
  }
  Message granted(control::PortGranted{index}, {&socket.handle(), &vault_->handle()});
  spare_.erase(index);
  assigned_[session] = index;
  server_.send(session, std::move(granted));
  update_steering();
}

uint32_t PortGroup::free_index() {
  if (spare_.empty() && !unaccounted_.empty() && directory_.complete()) spare_.merge(unaccounted_);
  if (spare_.empty()) {
    if (size_ == os::Vault::kCapacity) throw std::system_error(ENOBUFS, std::generic_category());
    vault_->append(os::UdpSocket::bind(port_, Sharing::kGroup).handle());
    spare_.insert(size_++);
  }
  return *spare_.begin();
}

void PortGroup::update_steering() {
  if (!own_) return;
  os::Steering steering{wire::kDestinationQpOffset - 1, control::kSlotShift,
                        control::kSlotCount - 1};
  for (uint16_t slot = 0; slot < control::kSlotCount; ++slot) {
    const std::optional<SessionId> holder = directory_.holder(control::Slot{slot});
    const auto socket = holder ? assigned_.find(*holder) : assigned_.end();
    if (socket != assigned_.end()) steering.socket_of_key[slot] = socket->second;
  }
  steer(own_->handle(), steering);
}

void PortGroup::close() {
  stop_receiving();
  vault_.reset();
  spare_.clear();
}

}  // namespace adverb::broker
