#include "fabric/packet/packet_engine.hpp"

#include "fabric/packet/adapters.hpp"
#include "fabric/text.hpp"
#include "fabric/topology/shortest_paths.hpp"

namespace adverb::fabric {
namespace {

constexpr uint64_t kBatchesPerProgress = 1 << 15;

void dispatch(const Event& event, const Scenario& scenario, Network& network, Adapters& adapters) {
  using enum Event::Kind;
  const auto [now, subject, detail, kind] = event;
  switch (kind) {
    case kAtOutput: return network.on_packet_at_output(subject, detail, now);
    case kOutputFree: return network.on_output_free(subject, now);
    case kGrant: return network.on_grant(subject, now);
    case kCredit: return network.on_credit(subject, detail, now);
    case kPause: return network.on_pause(subject, detail != 0, now);
    case kFailure: return network.on_failure(scenario.failures[subject]);
    case kReroute: return network.on_reroute(subject, now);
    case kPosted: return adapters.on_posted(subject, now);
    case kFetched: return adapters.on_fetched(subject, now);
    case kStageFreed: return adapters.on_stage_freed(subject, detail, now);
    case kAtHost: return adapters.on_packet(subject, now);
    case kReceived: return adapters.on_received(subject, now);
    case kTimeout: return adapters.on_timeout(subject, now);
  }
}

// A large fabric does not fit in the cache, and its misses are better taken side by side.
void prefetch(std::span<const Event> batch, const Network& network, const Adapters& adapters) {
  for (const Event& event : batch) network.prefetch_subject(event);
  for (const Event& event : batch) {
    network.prefetch_queue(event);
    adapters.prefetch(event);
  }
  for (const Event& event : batch) network.prefetch_packet(event);
}

}  // namespace

Observations run_packets(const Scenario& scenario, Workload& workload, const Progress& progress) {
  if (scenario.is_fpga() && scenario.bit_error_rate != 0) {
    refuse("the packet model lacks an FPGA link's replay: use --engine rtl for bit errors");
  }
  const RoutePlan plan = plan_routes(scenario, workload.connections());
  EventQueue events;
  Network network(scenario, plan, events);
  Adapters adapters(scenario, plan, workload, network, events);
  const QueuePairs& queue_pairs = adapters.queue_pairs();
  const double work = workload.planned_bytes() + workload.planned_messages();

  workload.start(adapters);
  Picoseconds now{};
  for (uint64_t count = 1; queue_pairs.incomplete_messages() > 0; ++count) {
    const std::span<const Event> batch = events.take();
    if (batch.empty()) throw std::logic_error("the simulation stalled");
    prefetch(batch, network, adapters);
    for (const Event& event : batch) dispatch(event, scenario, network, adapters);
    now = batch.back().time;
    if (count % kBatchesPerProgress == 0) progress(queue_pairs.work_done() / work, now);
  }

  // Retries that never arrive occupy cables too, long after the last message that did.
  return {.loads = network.loads(workload.delivered_all() ? workload.elapsed() : now),
          .ended = now,
          .packet_hops = network.hops(),
          .dropped_packets = network.drops(),
          .retransmitted_packets = queue_pairs.retransmissions(),
          .virtual_lanes = plan.lanes(),
          .left_own_routes = plan.left_own_routes,
          .cut_off_hosts = cut_off_hosts(*scenario.topology, failed_channels(scenario, now))};
}

}  // namespace adverb::fabric
