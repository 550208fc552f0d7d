// An open device, and the base of everything made through it. Each of our objects derives from the
// libibverbs structure that the program sees, so going from one to the other is a cast.
#pragma once

#include <infiniband/verbs.h>

#include <list>
#include <memory>

#include "device/ownership.hpp"
#include "preload/ledger.hpp"
#include "preload/verb.hpp"
#include "preload/verbs/event_queue.hpp"

namespace adverb::preload {

// Under --check, the memory of what derives from this outlasts it.
struct Accounted {
  static void operator delete(void* memory) { Ledger::dispose(memory); }
};

class Object : public device::Resource, public Accounted {
 public:
  // The order in which closing a context destroys what is left: each before what it may use.
  enum class Rank { kWindow, kQp, kSrq, kRegion, kAddress, kCq, kParentDomain, kIndependent };

  virtual ~Object() = default;

 protected:
  explicit Object(Rank rank, const char* user_kinds = "other objects")
      : Resource(user_kinds), rank_(rank) {}

 private:
  friend class Context;
  Rank rank_;
  std::list<std::unique_ptr<Object>>::iterator place_;
};

// Used under the adapter's lock.
class Context : public verbs_context, public Accounted {
 public:
  explicit Context(Tenure& its_tenure);
  // As the kernel would, this destroys the objects that the program has left.
  ~Context();

  static Context& of(ibv_context* context) {
    return *static_cast<Context*>(reinterpret_cast<verbs_context*>(
        reinterpret_cast<char*>(context) - offsetof(verbs_context, context)));
  }

  adapter::Adapter& adapter() const { return *tenure.adapter; }
  device::Device& device() const { return adapter().device(); }
  // For the `handle` field of an object.
  uint32_t next_handle() { return handles_++; }

  template <typename Made, typename... Arguments>
  Made* make(Arguments&&... arguments) {
    auto owner = std::make_unique<Made>(*this, std::forward<Arguments>(arguments)...);
    Made* made = owner.get();
    made->place_ = objects_.insert(objects_.end(), std::move(owner));
    if (Ledger* ledger = this->ledger()) ledger->created(made, face_of(*made));
    return made;
  }
  // Hands the object to the caller, to be destroyed. Throws EBUSY while others depend on it.
  std::unique_ptr<Object> release(Object& object);

  // Raises the port's events.
  void report(adapter::Port::Changes changes);

  Tenure& tenure;
  const std::shared_ptr<EventQueue> events;
  std::atomic<uint64_t> device_memory_bytes{0};
  bool has_failed = false;

 private:
  // A forked child's ledger knows nothing of its parent's contexts.
  Ledger* ledger() const { return tenure.adapter != nullptr ? Ledger::current() : nullptr; }

  EventSource port_up_;
  EventSource port_down_;
  EventSource gids_changed_;
  EventSource device_failed_;
  os::Handle command_file_;
  std::list<std::unique_ptr<Object>> objects_;
  uint32_t handles_ = 0;
};

// For the Call of a verb that shares nothing with peers. A forked child, which has no lock to take,
// may make it on its parent's context, as it may on hardware.
inline ibv_context* unless_inherited(ibv_context* context) {
  return Ledger::is_grave(context) || Context::of(context).tenure.adapter != nullptr ? context
                                                                                     : nullptr;
}

// The kernel finds objects by handles that mean something only in their own context.
template <typename Structure>
void require_same_context(const ibv_context* context, const Structure* object, const char* field) {
  device::require(object != nullptr, "{} is null", field);
  if (Ledger::is_grave(object->context) && Ledger::current() != nullptr) {
    Ledger::current()->report_use(object->context, "a verb");
    device::refuse(std::errc::invalid_argument, "{} has been destroyed", field);
  }
  device::require(object->context == context, "{} belongs to another ibv_context", field);
}

// Each file of verbs fills in its own part of the table that libibverbs' inline functions call.
void offer_queries(verbs_context& table);
void offer_domains(verbs_context& table);
void offer_xrc_domains(verbs_context& table);
void offer_regions(verbs_context& table);
void offer_device_memory(verbs_context& table);
void offer_completion_queues(verbs_context& table);
void offer_polling(verbs_context& table);
void offer_shared_receive_queues(verbs_context& table);
void offer_queue_pairs(verbs_context& table);
void offer_posting(verbs_context& table);
void offer_future_verbs(verbs_context& table);

}  // namespace adverb::preload
