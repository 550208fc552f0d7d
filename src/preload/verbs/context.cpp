// Listing, opening and closing the device; asynchronous events; fork.
#include "preload/verbs/context.hpp"

#include <endian.h>
#include <fcntl.h>

#include <array>

#include "os/linux/check.hpp"
#include "preload/failing_verbs.hpp"
#include "preload/identity.hpp"
#include "preload/libc.hpp"

namespace adverb::preload {
namespace {

// Vendors' libraries look past the public structure to see whether a device is theirs.
struct PaddedDevice {
  ibv_device device;
  std::array<std::byte, 256> zeroes;
};

ibv_device* the_device() {
  static PaddedDevice padded = [] {
    PaddedDevice made{{.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB}};
    kDeviceName.copy(made.device.name, IBV_SYSFS_NAME_MAX - 1);
    kNodeName.copy(made.device.dev_name, IBV_SYSFS_NAME_MAX - 1);
    kNodePath.copy(made.device.dev_path, IBV_SYSFS_PATH_MAX - 1);
    kDevicePath.copy(made.device.ibdev_path, IBV_SYSFS_PATH_MAX - 1);
    return made;
  }();
  return &padded.device;
}

template <typename Structure>
void acknowledge(Structure* object) {
  Acknowledgements{object->mutex, object->cond, object->events_completed}.add(1);
}

}  // namespace

Context::Context(Tenure& its_tenure)
    : verbs_context{},
      tenure(its_tenure),
      events(std::make_shared<EventQueue>(tenure)),
      port_up_(events.get(), {{.port_num = kPortNumber}, IBV_EVENT_PORT_ACTIVE}),
      port_down_(events.get(), {{.port_num = kPortNumber}, IBV_EVENT_PORT_ERR}),
      gids_changed_(events.get(), {{.port_num = kPortNumber}, IBV_EVENT_GID_CHANGE}),
      device_failed_(events.get(), {{}, IBV_EVENT_DEVICE_FATAL}),
      command_file_(os::check(open("/dev/null", O_RDWR | O_CLOEXEC), "opening /dev/null")) {
  sz = sizeof(verbs_context);
  context.device = the_device();
  context.cmd_fd = command_file_.native();
  context.async_fd = events->descriptor();
  context.num_comp_vectors = kCompletionVectors;
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
  for (const auto offer :
       {offer_queries, offer_domains, offer_xrc_domains, offer_regions, offer_device_memory,
        offer_completion_queues, offer_polling, offer_shared_receive_queues, offer_queue_pairs,
        offer_posting, offer_future_verbs}) {
    offer(*this);
  }
  offer_failing_verbs(*this);
  tenure.contexts.push_back(this);
  if (ledger() != nullptr) ledger()->opened(this, &context);
}

Context::~Context() {
  std::erase(tenure.contexts, this);
  if (ledger() != nullptr) {
    ledger()->closing(this);
    for (const auto& object : objects_) ledger()->destroying(dynamic_cast<void*>(object.get()));
  }
  objects_.sort([](const auto& a, const auto& b) { return a->rank_ < b->rank_; });
  while (!objects_.empty()) objects_.pop_front();
}

void Context::report(adapter::Port::Changes changes) {
  if (changes.state) (adapter().port().active() ? port_up_ : port_down_).raise();
  if (changes.gids) gids_changed_.raise();
  if (changes.device_failed && !std::exchange(has_failed, true)) device_failed_.raise();
}

std::unique_ptr<Object> Context::release(Object& object) {
  object.require_unused();
  if (ledger() != nullptr) ledger()->destroying(dynamic_cast<void*>(&object));
  std::unique_ptr<Object> owner = std::move(*object.place_);
  objects_.erase(object.place_);
  return owner;
}

ADVERB_EXPORT ibv_device** ibv_get_device_list(int* count) {
  if (count != nullptr) *count = 0;
  return create({__func__}, [&] {
    auto* list = new ibv_device* [2] { the_device(), nullptr };
    if (count != nullptr) *count = 1;
    return list;
  });
}

ADVERB_EXPORT void ibv_free_device_list(ibv_device** list) { delete[] list; }

ADVERB_EXPORT const char* ibv_get_device_name(ibv_device* device) { return device->name; }

// The kernel does not know the device, so there is no index by which to ask it over netlink.
ADVERB_EXPORT int ibv_get_device_index(ibv_device*) { return -1; }

ADVERB_EXPORT __be64 ibv_get_device_guid(ibv_device*) {
  uint64_t guid = 0;
  perform({__func__}, [&] { guid = current_port().guid(); });
  return htobe64(guid);
}

ADVERB_EXPORT ibv_context* ibv_open_device(ibv_device* device) {
  return create({__func__}, [&] {
    device::require(device == the_device(), "the device is not one from ibv_get_device_list");
    Tenure& tenure = current_tenure();
    const std::lock_guard lock(*tenure.adapter);
    return &(new Context(tenure))->context;
  });
}

ADVERB_EXPORT int ibv_close_device(ibv_context* context) {
  if (Context::of(context).tenure.adapter == nullptr) return 0;  // A forked child's copy.
  return perform({__func__, context}, [&] { delete &Context::of(context); }) == 0 ? 0 : -1;
}

ADVERB_EXPORT int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  if (Ledger::is_grave(context)) return Ledger::refuse_use(context, __func__), -1;
  return Context::of(context).events->wait(__func__, *event);
}

ADVERB_EXPORT void ibv_ack_async_event(ibv_async_event* event) {
  switch (event->event_type) {
    case IBV_EVENT_CQ_ERR: {
      ibv_cq* cq = event->element.cq;
      return Acknowledgements{cq->mutex, cq->cond, cq->async_events_completed}.add(1);
    }
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return acknowledge(event->element.qp);
    case IBV_EVENT_SRQ_LIMIT_REACHED: return acknowledge(event->element.srq);
    default: return;
  }
}

// No page is pinned, so a fork never takes a registered page away from the parent.
ADVERB_EXPORT int ibv_fork_init() { return 0; }
ADVERB_EXPORT ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
ADVERB_EXPORT int ibv_dontfork_range(void*, size_t) { return 0; }
ADVERB_EXPORT int ibv_dofork_range(void*, size_t) { return 0; }

}  // namespace adverb::preload
