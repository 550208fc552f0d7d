// Completion queues and their channels.
#pragma once

#include <mutex>
#include <optional>

#include "device/completion_queue.hpp"
#include "preload/verbs/domains.hpp"

namespace adverb::preload {

struct Channel : Object, ibv_comp_channel {
  explicit Channel(Context& owner)
      : Object(Rank::kIndependent, "CQs"), events(std::make_shared<EventQueue>(owner.tenure)) {
    static_cast<ibv_comp_channel&>(*this) = {&owner.context, events->descriptor(), 0};
  }

  const std::shared_ptr<EventQueue> events;
};

// ibv_cq_ex begins with the fields of ibv_cq, so one type serves both interfaces.
struct Cq final : Object, ibv_cq_ex, device::EventSink {
  Cq(Context& owner, const ibv_cq_init_attr_ex& attributes);
  ~Cq() override;

  static Cq& of(ibv_cq_ex* cq) { return *static_cast<Cq*>(cq); }
  static Cq& of(ibv_cq* cq) { return of(reinterpret_cast<ibv_cq_ex*>(cq)); }
  static device::CompletionQueue* model_of(ibv_cq* cq) {
    return cq == nullptr ? nullptr : &*of(cq).model;
  }

  Call call(const char* verb) { return {verb, context, "CQ", handle}; }
  void raise(device::Event event) override;
  // Leaves only what the program needs in order to acknowledge events.
  void retire();

  const Tenure& tenure;
  device::Use<Channel> its_channel;
  device::Use<Domain> parent_domain;
  EventSource completion_event;
  EventSource overrun_event;
  std::optional<device::CompletionQueue> model;

  // From ibv_start_poll to ibv_end_poll.
  std::mutex reader;
  bool single_threaded;
  device::Completion current{};
};

// Fills in the functions of ibv_cq_ex.
void offer_extended_polling(ibv_cq_ex& table);

}  // namespace adverb::preload
