#include "control/port_share.hpp"

#include <system_error>

#include "control/port_messages.hpp"
#include "os/error.hpp"

namespace adverb::control {

PortShare::PortShare(Client& client, std::function<void(os::Handle)> granted) : client_(client) {
  client.subscribe(Kind::kPortGranted, [this, granted = std::move(granted)](Message& message) {
    if (vault_ || message.handles.size() != 2) return;
    granted(message.take_handle(0));  // If this throws, acquire() asks again.
    index_ = message.body<PortGranted>().index;
    vault_ = message.take_handle(1);
  });
  client.on_rejoin([this](Connection& connection) {
    if (vault_) connection.send(Message(RestorePort{index_}, {&vault_}));
  });
}

void PortShare::acquire() {
  if (vault_) return;
  open_port(client_, client_.home(), true);
  client_.deliver(Kind::kPortGranted);
  if (!vault_) {
    throw std::system_error(std::make_error_code(std::errc::too_many_files_open),
                            "taking a socket on the UDP port");
  }
}

void open_port(Client& client, Slot slot, bool lacks_socket) {
  const auto result =
      client.call(Message(OpenPort{slot, lacks_socket}), Kind::kPortOpened).body<PortOpened>();
  if (result.error != 0) {
    throw std::system_error(os::error_of(static_cast<std::errc>(result.error)),
                            result.reason.data());
  }
}

}  // namespace adverb::control
