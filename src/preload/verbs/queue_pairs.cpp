// Creating, opening and destroying QPs, and multicast.
#include "preload/verbs/queue_pairs.hpp"

#include <algorithm>
#include <bit>

#include "preload/libc.hpp"
#include "preload/verbs/completion_queues.hpp"
#include "preload/verbs/shared_receive_queues.hpp"

namespace adverb::preload {
namespace {

bool gives(const ibv_qp_init_attr_ex& attributes, uint32_t field) {
  return (attributes.comp_mask & field) != 0;
}

void require_offered(const ibv_qp_init_attr_ex& attributes) {
  switch (attributes.qp_type) {
    case IBV_QPT_RC:
    case IBV_QPT_UC:
    case IBV_QPT_UD:
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV: break;
    default: refuse_unsupported("this type of QP");
  }
  constexpr uint32_t kFields = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
                               IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  if (gives(attributes, ~kFields)) refuse_unsupported("segmentation or receive hashing");
  if (gives(attributes, IBV_QP_INIT_ATTR_CREATE_FLAGS) && attributes.create_flags != 0)
    refuse_unsupported("these create_flags");
  if (gives(attributes, IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
      (attributes.send_ops_flags & ~batch_operations(attributes.qp_type)) != 0) {
    refuse_unsupported("these send_ops_flags on this type of QP");
  }
}

// The public fields that count for this type of QP. Programs leave the others unset.
ibv_qp fields_of(ibv_context* context, const ibv_qp_init_attr_ex& attributes) {
  ibv_qp fields{.qp_context = attributes.qp_context, .qp_type = attributes.qp_type};
  if (attributes.qp_type == IBV_QPT_XRC_RECV) {
    device::require(gives(attributes, IBV_QP_INIT_ATTR_XRCD),
                    "an XRC receive QP needs IBV_QP_INIT_ATTR_XRCD");
    require_same_context(context, attributes.xrcd, "xrcd");
    return fields;
  }
  device::require(gives(attributes, IBV_QP_INIT_ATTR_PD), "comp_mask lacks IBV_QP_INIT_ATTR_PD");
  require_same_context(context, fields.pd = attributes.pd, "pd");
  require_same_context(context, fields.send_cq = attributes.send_cq, "send_cq");
  if (attributes.qp_type == IBV_QPT_XRC_SEND) return fields;

  require_same_context(context, fields.recv_cq = attributes.recv_cq, "recv_cq");
  if (attributes.srq != nullptr) require_same_context(context, fields.srq = attributes.srq, "srq");
  return fields;
}

ibv_qp* make_qp(ibv_context* context, ibv_qp_init_attr_ex& attributes) {
  require_offered(attributes);
  ibv_qp fields = fields_of(context, attributes);
  XrcDomain* xrc_domain = fields.pd == nullptr ? &XrcDomain::of(attributes.xrcd) : nullptr;
  Context& owner = Context::of(context);
  auto body = std::make_shared<QpBody>(
      owner.device(),
      device::QpCreation{.type = static_cast<device::QpType>(fields.qp_type),
                         .domain = fields.pd != nullptr ? &Domain::of(fields.pd).model() : nullptr,
                         .xrc_domain = xrc_domain != nullptr ? xrc_domain->model.get() : nullptr,
                         .send_cq = Cq::model_of(fields.send_cq),
                         .receive_cq = Cq::model_of(fields.recv_cq),
                         .srq = fields.srq != nullptr ? &*Srq::of(fields.srq).model : nullptr,
                         .capacity = std::bit_cast<device::QpCapacity>(attributes.cap),
                         .signal_all = attributes.sq_sig_all != 0},
      xrc_domain != nullptr ? xrc_domain->model : nullptr);
  const device::QpCapacity capacity = body->model.capacity();
  auto batch = gives(attributes, IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
                   ? std::make_unique<SendBatch>(capacity)
                   : nullptr;

  fields.qp_num = raw(body->model.number());
  Qp& qp = *owner.make<Qp>(fields, std::move(body), xrc_domain);
  qp.batch = std::move(batch);
  if (qp.batch) offer_batch_posting(qp);
  attributes.cap = std::bit_cast<ibv_qp_cap>(capacity);
  return &qp.qp_base;
}

// No attribute reports the limit on inline data, so stacks search for it.
bool probes_inline_limit(const ibv_qp_cap& capacity) {
  return capacity.max_inline_data > device::limits::kInlineBytes;
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attributes) {
  return create({.verb = "ibv_create_qp_ex",
                 .context = context,
                 .probe = probes_inline_limit(attributes->cap)},
                [&] { return make_qp(context, *attributes); });
}

ibv_qp* open_qp(ibv_context* context, ibv_qp_open_attr* attributes) {
  return create({"ibv_open_qp", context, "QP", attributes->qp_num}, [&] {
    constexpr uint32_t kFields =
        IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
    device::require((attributes->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) == kFields,
                    "comp_mask must give the number, the XRC domain and the type");
    device::require(attributes->qp_type == IBV_QPT_XRC_RECV, "only XRC receive QPs can be opened");
    require_same_context(context, attributes->xrcd, "xrcd");

    Context& owner = Context::of(context);
    XrcDomain& domain = XrcDomain::of(attributes->xrcd);
    const QpNumber number{attributes->qp_num};
    device::require(owner.adapter().xrc_domain_of(number) == domain.model->identity(),
                    "the XRC domain has no receive QP with this number");
    const device::QueuePair* own = owner.device().find_qp(number);
    const ibv_qp fields{.qp_context = (attributes->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0
                                          ? attributes->qp_context
                                          : nullptr,
                        .qp_num = attributes->qp_num,
                        .qp_type = IBV_QPT_XRC_RECV};
    return &owner.make<Qp>(fields, own != nullptr ? QpBody::of(*own) : nullptr, &domain)->qp_base;
  });
}

}  // namespace

void QpBody::raise(device::Event event) {
  for (Qp* handle : handles)
    for (EventSource& source : handle->events)
      if (source.type() == static_cast<ibv_event_type>(event)) source.raise();
}

Qp::Qp(Context& owner, const ibv_qp& fields, std::shared_ptr<QpBody> its_body,
       XrcDomain* xrc_domain)
    : Object(Rank::kQp),
      ibv_qp_ex{fields},
      tenure(owner.tenure),
      body(std::move(its_body)),
      domain(xrc_domain != nullptr ? static_cast<Object*>(xrc_domain) : &Domain::of(fields.pd)),
      events{{{owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_QP_FATAL}},
              {owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_QP_REQ_ERR}},
              {owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_QP_ACCESS_ERR}},
              {owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_COMM_EST}},
              {owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_SQ_DRAINED}},
              {owner.events.get(), {{.qp = &qp_base}, IBV_EVENT_QP_LAST_WQE_REACHED}}}} {
  qp_base.context = &owner.context;
  qp_base.handle = owner.next_handle();
  if (body) body->handles.push_back(this);
}

Qp::~Qp() { retire(); }

device::QueuePair& Qp::model() const {
  if (!body) refuse_unsupported("changing or querying another process's XRC receive QP");
  return body->model;
}

void Qp::retire() {
  if (body) {
    for (const Gid& group : groups) body->model.device().detach(body->model, group);
    std::erase(body->handles, this);
    body.reset();
  }
  for (EventSource& source : events) source.withdraw();
  domain = {};
}

void offer_queue_pairs(verbs_context& table) {
  table.create_qp_ex = create_qp_ex;
  table.open_qp = open_qp;
}

ADVERB_EXPORT ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  const Call call{__func__, pd->context, nullptr, 0, probes_inline_limit(attributes->cap)};
  return create(call, [&] {
    ibv_qp_init_attr_ex extended{.qp_context = attributes->qp_context,
                                 .send_cq = attributes->send_cq,
                                 .recv_cq = attributes->recv_cq,
                                 .srq = attributes->srq,
                                 .cap = attributes->cap,
                                 .qp_type = attributes->qp_type,
                                 .sq_sig_all = attributes->sq_sig_all,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = pd};
    ibv_qp* qp = make_qp(pd->context, extended);
    attributes->cap = extended.cap;
    return qp;
  });
}

ADVERB_EXPORT ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* handle) {
  Qp& qp = Qp::of(handle);
  return qp.batch ? &qp : nullptr;
}

ADVERB_EXPORT int ibv_destroy_qp(ibv_qp* handle) {
  Qp& qp = Qp::of(handle);
  const Call call = qp.call(__func__);
  std::unique_ptr<Object> remains;
  const int error = perform(call, [&] {
    if (qp.body) qp.body->model.require_unused();
    remains = Context::of(handle->context).release(qp);
    qp.retire();
  });
  if (error != 0) return error;
  uint32_t delivered = 0;
  for (const EventSource& source : qp.events) delivered += source.delivered();
  Acknowledgements{handle->mutex, handle->cond, handle->events_completed}.await(delivered, call);
  return 0;
}

ADVERB_EXPORT int ibv_attach_mcast(ibv_qp* handle, const ibv_gid* gid, uint16_t) {
  Qp& qp = Qp::of(handle);
  return perform(qp.call(__func__), [&] {
    const auto group = std::bit_cast<Gid>(*gid);
    qp.groups.reserve(qp.groups.size() + 1);
    qp.model().device().attach(qp.model(), group);
    if (std::count(qp.groups.begin(), qp.groups.end(), group) == 0) qp.groups.push_back(group);
  });
}

ADVERB_EXPORT int ibv_detach_mcast(ibv_qp* handle, const ibv_gid* gid, uint16_t) {
  Qp& qp = Qp::of(handle);
  return perform(qp.call(__func__), [&] {
    const auto group = std::bit_cast<Gid>(*gid);
    qp.model().device().detach(qp.model(), group);
    std::erase(qp.groups, group);
  });
}

}  // namespace adverb::preload
