#include "inspect/explainer.hpp"

#include <fmt/core.h>

#include "device/queue_pair.hpp"
#include "inspect/explanation.hpp"
#include "inspect/log.hpp"

namespace adverb::inspect {
namespace {

// One line stands for all the completions with WR_FLUSH_ERR that follow.
std::string flush_note(const device::QueuePair& qp, uint32_t sends, bool receives_too) {
  const device::ReceiveQueue* queue = qp.receives();
  const bool flushes_receives =
      receives_too && queue != nullptr && &queue->record() == &qp.record();
  const uint32_t receives = flushes_receives ? queue->available() : 0;
  if (sends + receives == 0) return "";
  return fmt::format("\n  {} will be flushed", count_of(sends + receives, "other request"));
}

uint32_t outstanding_sends(const device::QueuePair& qp) {
  return qp.sends().end() - qp.sends().first();
}

bool is_on_engine(const device::QueueRecord& record) {
  return record.description.path == decltype(record.description.path){"rtl"};
}

}  // namespace

void explain_failed_send(const device::QueuePair& qp, const device::QueueRecord* peer,
                         const device::SendRequest& request, device::Status status,
                         const device::Cause& cause) {
  const FailedQp failed{qp.number(), qp.type(), qp.attributes(), qp.device().is_basic(),
                        peer != nullptr && is_on_engine(*peer)};
  tell(fmt::format("{}: {} wr_id={} failed with {}\n  {}{}", label(qp.number()),
                   name(request.operation), request.wr_id, name(status),
                   explain_request(failed, status, cause),
                   flush_note(qp, outstanding_sends(qp) - 1, is_reliable(qp.type()))));
}

void explain_failed_response(const device::QueuePair& qp, const device::Cause& cause) {
  // UC and UD are meant to drop what finds no receive. It is counted as out_of_buffer.
  if (cause.fault == device::Fault::kNoReceive) return;
  const std::string sender =
      qp.type() == device::QpType::kUd ? "" : " from " + label(qp.attributes().peer);
  const std::string why = explain_response(cause);
  if (!breaks_connection(qp.type(), cause.fault)) {
    return tell(fmt::format("{}: a request{} was dropped\n  {}", label(qp.number()), sender, why));
  }
  tell(fmt::format("{}: a request{} was refused, which puts the QP in ERR\n  {}{}",
                   label(qp.number()), sender, why, flush_note(qp, outstanding_sends(qp), true)));
}

void explain_overrun(const device::CompletionQueue& cq) {
  tell(
      fmt::format("a CQ overran its {} entries, which puts its QPs in ERR\n"
                  "  poll it sooner, or give it room for the {} requests that its queues hold",
                  cq.capacity(), cq.demand()));
}

// A peer on this host counts what it sends itself, but leaves its mark on the QP's record.
void explain_if_unused(const device::Arena& arena) {
  if (arena.counters.packets_sent != 0 || arena.counters.packets_received != 0 ||
      arena.counters.rnr_naks != 0 || has_told())
    return;
  bool connected = false;
  for (const device::QueueRecord& record : arena.used_queues()) {
    if (record.next_psn != 0) return;
    connected |= record.peer != QpNumber{0};
  }
  if (!connected) return;
  tell(
      "the program connected a QP, but no byte crossed Adverb\n"
      "  its stack probably fell back to TCP; make it insist on verbs, as with "
      "UCX_TLS=rc_v,ud_v,self or FI_PROVIDER=verbs");
}

}  // namespace adverb::inspect
