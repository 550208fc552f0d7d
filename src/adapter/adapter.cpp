#include "adapter/adapter.hpp"

#include <fmt/core.h>

#include <bit>
#include <random>

#include "inspect/log.hpp"
#include "os/cores.hpp"
#include "path/rtl/rtl_path.hpp"

namespace adverb::adapter {

static_assert(control::kNumbersPerSlot == device::limits::kNumbersPerBlock);

Adapter::Adapter(Settings settings)
    : settings_(std::move(settings)),
      port_(settings_.netdev),
      arena_memory_(os::create_shared_memory("adverb-arena", device::Arena::kBytes)),
      arena_(arena_memory_, device::Arena::kBytes),
      device_(device::Arena::at(arena_.data()), *this),
      local_(device_, *this, slots_.emplace_back(settings_.scope).slot()) {
  device_.add_path(local_);
  if (settings_.link) {
    pacer_.emplace(device_, *settings_.link, inspect::tell);
  }
  // Any of the program's threads may end before the adapter does.
  const auto prepare = [this] { address_space_.emplace(); };
  thread_.emplace(lock_, local_.life_sign(), prepare, [this](Time now) {
    const Time inspection = inspector_.service(now);
    return std::min(inspection, device_.service(now));
  });

  const std::lock_guard held(lock_);
  const control::SlotClaim& home = slots_.front();
  broker_.emplace(settings_.scope, home.slot(), std::move(arena_memory_),
                  os::ProcessMemory::open_to_peers());
  device_.add_path(wire_.emplace(device_, port_, *broker_, *thread_, local_).path());
  if (settings_.paths == Settings::Paths::kRtl) add_engine();
  thread_->watch(home.handle(), [&home] { home.drain(); });
  thread_->watch(broker_->handle(), [this] { broker_->service(); });
  thread_->watch(interfaces_->handle(), [this] { follow_interfaces(); });
  inspector_.start();
}

Adapter::~Adapter() = default;

void Adapter::add_engine() {
  device::require(!inspector_.needs_packets(),
                  "--path rtl has no RoCE packets to capture or disturb");
  engine_ = std::make_unique<rtl::RtlPath>(
      device_, settings_.scope, [this](const os::Handle& handle, bool watched) {
        watched ? thread_->watch(handle) : thread_->unwatch(handle);
      });
  device_.add_path(*engine_);
  device_.make_basic();
  // Peers on other paths would bypass the engine. This sends them to the wire; see admit().
  device_.arena().controls.wants_wire = true;
}

void Adapter::on_port_change(std::function<void(Port::Changes)> listener) {
  port_listeners_.push_back(std::move(listener));
}

void Adapter::finish() {
  const Time patience = now() + std::chrono::milliseconds(100);
  for (os::Backoff backoff; !lock_.try_lock(); backoff.pause()) {
    if (now() > patience) return;
  }
  inspector_.release_work();
  device_.finish();
  inspector_.finish();
  lock_.unlock();
}

void Adapter::abandon() {
  device_.abandon();
  inspector_.abandon();
  thread_->abandon();
  wire_->abandon();
  broker_.reset();
  slots_.clear();
  address_space_.reset();
  interfaces_.reset();
}

uint64_t Adapter::random() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

QpNumber Adapter::claim_numbers() {
  if (std::exchange(home_has_numbers_, true)) {
    control::SlotClaim& claim = slots_.emplace_back(settings_.scope);
    broker_->add_slot(claim.slot());
  }
  return control::first_number(slots_.back().slot());
}

// Every QP that waits for a dead peer keeps asking, so that answer takes no trip to the broker.
control::Introduction Adapter::introduce(control::Slot slot) {
  if (!control::is_held(settings_.scope, slot)) return {control::Presence::kAbsent};
  return broker_->introduce(slot);
}

std::optional<Gid> Adapter::gid(uint32_t index) {
  const auto table = port_.gids();
  if (index >= table.size() || table[index].gid.is_zero()) return std::nullopt;
  return table[index].gid;
}

device::Path& Adapter::choose_path(const device::Route& route, QpNumber peer) {
  if (engine_) {
    if (port_.is_local(route.destination)) return *engine_;
    device::refuse(std::errc::network_unreachable,
                   "{} is not an address of this host, and --path rtl reaches no other",
                   to_string(route.destination));
  }
  const bool is_connected = peer != QpNumber{0};
  if (!port_.is_local(route.destination)) {
    if (is_connected) wire_->note_peer(route);
    return wire_->path();
  }
  if (settings_.paths == Settings::Paths::kAuto && !inspector_.needs_packets() &&
      (!is_connected || local_.can_reach(peer)))
    return local_;
  if (is_connected) wire_->invite(peer);
  return wire_->path();
}

bool Adapter::is_mapped(device::Segment memory, bool writable) {
  return address_space_->is_mapped(memory.address, memory.length, writable);
}

std::optional<uint64_t> Adapter::apply(const device::Atomic& atomic,
                                       const device::Resolution& word) {
  return local_.apply(atomic, word);
}

uint32_t Adapter::back(device::Segment memory, device::Access access) {
  const bool is_for_peers = (access & (device::access::kRemote | device::access::kBindWindow)) != 0;
  return is_for_peers ? local_.backings().hold(*address_space_, memory) : 0;
}

// Two programs that take turns on a core to poll look too hot for the kernel to move, and can stay
// there beside an idle core for tens of milliseconds. So one moves itself.
void Adapter::give_way() {
  constexpr auto kTakenAfter = std::chrono::microseconds(50);
  const bool may_move = taken_yields_ >= 4 && std::has_single_bit(taken_yields_);
  lock_.unlock();
  if (may_move && os::are_cores_enough()) os::leave_core();
  const Time start = now();
  os::yield();
  const bool was_taken = now() - start > kTakenAfter;
  lock_.lock();
  taken_yields_ = was_taken ? taken_yields_ + 1 : 0;
}

void Adapter::cannot_meet(const std::exception& error) {
  inspect::tell(fmt::format(
      "requests to another process of this host must wait: {}\n  each peer takes a descriptor and "
      "{:g} GiB of address space; on Linux, see `ulimit -n` and `ulimit -v`",
      error.what(), static_cast<double>(device::Arena::kBytes) / (1 << 30)));
}

void Adapter::follow_interfaces() {
  try {
    if (!interfaces_->take_changes()) return;
    announce(port_.refresh());
  } catch (const std::exception&) {
    // Out of handles or memory. The port stays as it was until the next change.
  }
}

}  // namespace adverb::adapter
