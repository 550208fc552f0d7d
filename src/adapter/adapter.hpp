// A device put together: its arena, its port, its paths, its link to the broker, and the thread
// that works for it while the program does not. A process needs only one.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "adapter/lock.hpp"
#include "adapter/port.hpp"
#include "adapter/service_thread.hpp"
#include "adapter/settings.hpp"
#include "adapter/wire_access.hpp"
#include "control/client.hpp"
#include "device/completion_queue.hpp"
#include "fabric/pacer.hpp"
#include "inspect/inspector.hpp"
#include "os/address_space.hpp"
#include "os/shared_memory.hpp"
#include "os/thread.hpp"
#include "path/local/local_path.hpp"

namespace adverb::adapter {

// It is a lockable. Hold it around every use of the device, its objects, the port and the broker.
class Adapter final : device::Host, local::Neighbourhood, inspect::Surroundings, roce::Tap {
 public:
  // Joins the broker, starting one if need be.
  explicit Adapter(Settings settings = Settings::from_environment());
  // The device's objects must have gone first.
  ~Adapter();

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  const Settings& settings() const { return settings_; }
  device::Device& device() { return device_; }
  inspect::Inspector& inspector() { return inspector_; }
  const Port& port() const { return port_; }
  control::Client& broker() { return *broker_; }
  ServiceThread& service_thread() { return *thread_; }

  // As CompletionQueue::poll(), but it takes the lock itself. A caller that has long found nothing
  // lets others run, since the one that it waits for may need its core. That comes first: a
  // program that finds its CQ empty and then hears of a disconnection concludes that nothing came.
  template <typename Visit>
  uint32_t poll(device::CompletionQueue& cq, uint32_t wanted, Visit visit) {
    const std::lock_guard held(lock_);
    if (empty_polls_ >= kPatience && empty_polls_ % kPollsPerYield == 0) [[unlikely]]
      give_way();
    thread_->note_poll();
    const uint32_t count = cq.poll(wanted, visit);
    empty_polls_ = count == 0 ? empty_polls_ + 1 : 0;
    return count;
  }

  // The XRC domain of the receive QP with this number, in any process of the host; else 0.
  uint64_t xrc_domain_of(QpNumber number) { return local_.xrc_domain_of(number); }
  // The program promises to poll, or rest, while it waits for its memory to change.
  void expect_polls() { wire_->path().expect_polls(); }
  // `listener` is called with the lock held.
  void on_port_change(std::function<void(Port::Changes)> listener);

  // For a process that is exiting. It takes the lock itself, but does not wait long for it: exit()
  // may have been called from a signal handler.
  void finish();

  // For a child that was forked with the lock held: closes its copies of the handles and touches
  // nothing shared. After this the adapter and its objects may be neither used nor destroyed.
  void abandon();

 private:
  static constexpr uint32_t kPatience = 8192;
  static constexpr uint32_t kPollsPerYield = 256;

  Time now() override { return std::chrono::steady_clock::now(); }
  void wake_by(Time deadline) override { thread_->wake_by(deadline); }
  uint64_t random() override;
  QpNumber claim_numbers() override;
  std::optional<Gid> gid(uint32_t index) override;
  Mtu active_mtu() override { return port_.mtu(); }
  bool is_local(const Gid& gid) override { return port_.is_local(gid); }
  device::Path& choose_path(const device::Route& route, QpNumber peer) override;
  bool is_mapped(device::Segment memory, bool writable) override;
  std::optional<uint64_t> apply(const device::Atomic& atomic,
                                const device::Resolution& word) override;
  uint32_t back(device::Segment memory, device::Access access) override;
  void unback(uint32_t backing) override { local_.backings().release(backing); }

  control::Introduction introduce(control::Slot slot) override;
  void wake(control::Slot home) override { slots_.front().wake(home); }
  void cannot_meet(const std::exception& error) override;

  const device::QueueRecord* find_record(QpNumber number) override {
    return local_.find_record(number);
  }
  void tap_packets(bool on) override;
  void share_capture(const os::Handle& file) override;
  void set_port_down(bool down) override;
  void fail_device() override;
  void send(const os::UdpRoute& route, std::span<std::byte> packet) override {
    inspector_.send(route, packet);
  }
  bool admit(const wire::Envelope& envelope, std::span<const std::byte> packet) override {
    return !engine_ && inspector_.admit(envelope, packet);
  }

  [[gnu::noinline]] void give_way();
  void announce(Port::Changes changes) const;
  void add_engine();
  void follow_interfaces();

  Lock lock_;
  uint32_t empty_polls_ = 0;
  uint32_t taken_yields_ = 0;  // In a row, in which another thread ran.
  Settings settings_;
  std::optional<os::InterfaceWatch> interfaces_{std::in_place};
  Port port_;
  std::vector<std::function<void(Port::Changes)>> port_listeners_;
  std::optional<os::AddressSpace> address_space_;
  std::list<control::SlotClaim> slots_;  // The first is the process's home.
  bool home_has_numbers_ = false;
  os::Handle arena_memory_;
  os::Mapping arena_;
  device::Device device_;
  inspect::Inspector inspector_{device_, *this};
  local::LocalPath local_;
  std::optional<fabric::Pacer> pacer_;
  std::optional<control::Client> broker_;
  std::optional<WireAccess> wire_;
  std::unique_ptr<device::Path> engine_;  // With --path rtl.
  std::optional<ServiceThread> thread_;   // Last, so that it stops first.
};

}  // namespace adverb::adapter
