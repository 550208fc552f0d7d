// The scope's UDP port: a group of sockets, one for each process that wants one and socket 0 for
// the broker, with each packet steered by the slot of its destination QP number.
//
// The group never shrinks, because that would renumber it. Its sockets are kept in a vault that
// every sharer holds, so steering outlives the broker, and the next broker takes the group over.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "broker/directory.hpp"
#include "os/socket_group.hpp"
#include "os/udp_socket.hpp"

namespace adverb::broker {

class PortGroup : public Service {
 public:
  // How long to wait for the sharers of a dead broker's group to hand it over.
  static constexpr Duration kHandoverTime = std::chrono::seconds(3);

  PortGroup(Server& server, Directory& directory, uint16_t port);

  // Opens the port if need be, gives `session` a socket, and calls done(error, reason). That is
  // later if the group has yet to be handed over.
  using Done = std::function<void(int error, const std::string& reason)>;
  void grant(SessionId session, Done done);

  // Socket 0 gets the packets for QP 1, and for numbers that no socket takes.
  void on_datagram(std::function<void(const os::Datagrams&)> handler) {
    receiver_ = std::move(handler);
  }
  // Drops the datagram if the port is closed or the socket is full.
  void send(const os::UdpRoute& route, std::span<std::byte> datagram);
  // The port closes when no process has a socket, and this says that the broker is done with it.
  void keep_open_while(std::function<bool()> needed) { needed_ = std::move(needed); }
  uint16_t port() const { return port_; }
  bool has_unread_packets(SessionId session) const;

  void on_leave(SessionId session) override;
  Time advance(Time now) override;

 private:
  struct Waiter {
    SessionId session;
    Done done;
    Time give_up_at;
  };

  void serve_request(SessionId asker, control::Slot slot);
  bool try_to_grant(const Waiter& waiter);
  bool open();
  void restore(SessionId session, uint32_t index, os::Handle vault);
  bool is_taking_over() const { return vault_ && !own_; }
  void take_over();
  void start_receiving();
  void stop_receiving();
  void receive();
  void assign(SessionId session);
  uint32_t free_index();
  void update_steering();
  void close();

  Server& server_;
  Directory& directory_;
  uint16_t port_;
  std::optional<os::Vault> vault_;
  std::optional<os::UdpSocket> own_;
  os::Poller::Token own_token_ = 0;
  uint32_t size_ = 0;
  bool waited_in_vain_ = false;  // For another group to give up the port.
  std::map<SessionId, uint32_t> assigned_;
  std::set<uint32_t> spare_;
  std::set<uint32_t> unaccounted_;  // Taken over, and perhaps a stopped process's.
  std::vector<Waiter> waiters_;
  std::vector<std::byte> buffer_;
  std::function<void(const os::Datagrams&)> receiver_ = [](const os::Datagrams&) {};
  std::function<bool()> needed_ = [] { return false; };
};

}  // namespace adverb::broker
