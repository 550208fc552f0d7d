// What the adapter does for its inspector.
#include "adapter/adapter.hpp"
#include "control/inspection_messages.hpp"

namespace adverb::adapter {

void Adapter::tap_packets(bool on) { wire_->path().set_tap(on || engine_ ? this : nullptr); }

void Adapter::share_capture(const os::Handle& file) {
  broker_->send(control::Message(control::ShareCapture{}, {&file}));
  broker_->on_rejoin([&file](control::Connection& broker) {
    broker.send(control::Message(control::ShareCapture{}, {&file}));
  });
}

void Adapter::set_port_down(bool down) { announce(port_.set_down(down)); }

void Adapter::fail_device() { announce({.device_failed = true}); }

void Adapter::announce(Port::Changes changes) const {
  for (const auto& listener : port_listeners_) listener(changes);
}

}  // namespace adverb::adapter
