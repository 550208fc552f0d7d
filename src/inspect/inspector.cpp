#include "inspect/inspector.hpp"

#include "device/queue_pair.hpp"
#include "inspect/check/checker.hpp"
#include "inspect/explainer.hpp"
#include "inspect/explanation.hpp"
#include "inspect/injection.hpp"
#include "inspect/log.hpp"
#include "inspect/order.hpp"
#include "inspect/packet_tap.hpp"
#include "inspect/strict.hpp"

namespace adverb::inspect {

struct Inspector::Tools {
  std::optional<RequestFaults> request_faults;
  std::optional<MemoryLimit> memory_limit;
  std::optional<Checker> checker;
  std::optional<Strict> strict;
  std::optional<PacketTap> tap;
};

Inspector::Inspector(device::Device& device, Surroundings& surroundings)
    : device_(device), surroundings_(surroundings), tools_(std::make_unique<Tools>()) {
  device.set_observer(this);
  const Options options = Options::from_environment();
  if (!options.faults.requests.empty())
    device.add_monitor(tools_->request_faults.emplace(options.faults.requests));
  if (options.memlock) device.add_monitor(tools_->memory_limit.emplace(*options.memlock));
  if (options.check) device.add_monitor(tools_->checker.emplace(device, surroundings, options));
  if (options.strict) {
    Strict& strict = tools_->strict.emplace(device, options.seed);
    device.add_monitor(strict);
    device.set_scheduler(&strict);
  }
  if (options.needs_packets()) device.add_monitor(tools_->tap.emplace(device.host(), options));
  device.arena().controls.wants_wire = options.needs_packets();
}

Inspector::~Inspector() = default;

// The broker has marked the arena if the host's port is down.
void Inspector::start() {
  set_port_down(device_.arena().controls.port_down);
  if (!tools_->tap) return;
  if (const auto& capture = tools_->tap->capture())
    surroundings_.share_capture(capture->file().handle());
}

Checker* Inspector::checker() const { return tools_->checker ? &*tools_->checker : nullptr; }

Time Inspector::service(Time now) {
  std::atomic<uint64_t>& order = device_.arena().controls.order;
  if (const uint64_t word = order.load()) {
    obey(Order::from(word));
    order.store(0);
  }
  // The checker reports a buffer that has gone before the late read of it can crash.
  Time next = tools_->checker ? tools_->checker->service(now) : kNever;
  if (tools_->strict) next = std::min(next, tools_->strict->service(now));
  if (tools_->tap) next = std::min(next, tools_->tap->service(now));
  return next;
}

void Inspector::obey(const Order& order) {
  switch (order.kind) {
    case Order::Kind::kPortDown: return set_port_down(true);
    case Order::Kind::kPortUp: return set_port_down(false);
    case Order::Kind::kFailQp:
      if (device::QueuePair* qp = device_.find_qp(order.qp)) {
        tell(label(order.qp) + " is in ERR\n  `adverb fault` asked for this");
        qp->fail(device::Event::kQpFatal);
      }
      break;
    case Order::Kind::kFailDevice:
      tell("the device has failed, and its QPs are in ERR\n  `adverb fault` asked for this");
      surroundings_.fail_device();
      device_.for_each_qp([](device::QueuePair& qp) { qp.fail(std::nullopt); });
      break;
    case Order::Kind::kNone: break;
  }
  device_.finish_failures();
}

// The event comes before anything can fail for it, and after everything works again.
void Inspector::set_port_down(bool down) {
  device_.arena().controls.port_down = down;
  surroundings_.tap_packets(down || tools_->tap);
  surroundings_.set_port_down(down);
}

void Inspector::send(const os::UdpRoute& route, std::span<std::byte> packet) {
  if (tools_->tap && !device_.arena().controls.port_down) tools_->tap->send(route, packet);
}

bool Inspector::admit(const wire::Envelope& envelope, std::span<const std::byte> packet) {
  if (device_.arena().controls.port_down) return false;
  if (tools_->tap) tools_->tap->note_arrival(envelope, packet);
  return true;
}

void Inspector::release_work() {
  if (tools_->checker) tools_->checker->service(device_.host().now());
  if (tools_->strict) tools_->strict->release_all();
}

void Inspector::finish() {
  if (tools_->tap) tools_->tap->service(kNever);
  explain_if_unused(device_.arena());
  if (tools_->checker) tools_->checker->finish();
}

void Inspector::abandon() { tools_->tap.reset(); }

void Inspector::send_failed(const device::QueuePair& qp, const device::SendRequest& request,
                            device::Status status, const device::Cause& cause) {
  const bool is_cut_off =
      cause.fault == device::Fault::kNoAnswer && device_.arena().controls.port_down;
  const bool asks_peer = cause.fault == device::Fault::kNoAnswer && qp.record().peer_is_local;
  explain_failed_send(qp, asks_peer ? surroundings_.find_record(qp.attributes().peer) : nullptr,
                      request, status,
                      is_cut_off ? device::Cause{device::Fault::kPortDown} : cause);
  if (tools_->checker) tools_->checker->send_failed(qp);
}

void Inspector::response_failed(const device::QueuePair& qp, const device::Cause& cause) {
  explain_failed_response(qp, cause);
  if (tools_->checker) tools_->checker->response_failed(qp, cause);
}

void Inspector::overran(const device::CompletionQueue& cq) { explain_overrun(cq); }

}  // namespace adverb::inspect
