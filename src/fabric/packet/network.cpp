#include "fabric/packet/network.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace adverb::fabric {
namespace {

using Kind = Event::Kind;

// Buffers are counted in blocks of 64 bytes.
int32_t buffer_space(uint32_t wire_bytes) { return (wire_bytes + 63) & ~63U; }

}  // namespace

Network::Network(const Scenario& scenario, const RoutePlan& plan, EventQueue& events)
    : scenario_(scenario),
      plan_(plan),
      events_(events),
      switches_(scenario.switches),
      hosts_(scenario.topology->hosts()),
      lane_bits_(std::bit_width(plan.lanes() - 1)),
      log_bit_survival_(std::log1p(-scenario.bit_error_rate)),
      random_(~scenario.seed),
      router_(plan.periods.front().router.get()),
      staged_queues_(hosts_ * plan.service_levels, kNone) {
  const Topology& topology = *scenario.topology;
  for (const Link& link : scenario.links) picoseconds_per_byte_.push_back(8e3 / link.packet_gbps());
  outputs_.reserve(topology.channels().size());
  for (const Channel& channel : topology.channels()) {
    const uint8_t link = scenario.links.size() == 1 ? 0 : channel.link;
    outputs_.push_back(
        {.to = channel.to, .first_onward = topology.first_channel(channel.to), .link = link});
  }
  lanes_.assign(outputs_.size() << lane_bits_, {static_cast<int32_t>(switches_.buffer_bytes)});
  if (scenario.is_fpga()) fpga_.emplace(lanes_.size(), events);

  for (uint32_t index = 0; index < scenario.failures.size(); ++index) {
    events.add(scenario.failures[index].time, Kind::kFailure, index);
  }
  for (uint32_t period = 1; period < plan.periods.size(); ++period) {
    events.add(plan.periods[period].start, Kind::kReroute, period);
  }
}

uint32_t Network::inject(NodeId source, NodeId destination, uint8_t service_level,
                         const Contents& contents, Picoseconds ready) {
  const uint32_t sender = source * plan_.service_levels + service_level;
  const uint16_t wire_bytes = scenario_.links.front().wire_bytes(
      wire::meaning(contents.opcode).header_bytes(), contents.payload_bytes);
  const uint8_t lane = service_level * plan_.lanes_per_level;
  const ChannelId uplink = scenario_.topology->uplink(source);
  const PacketId id = packets_.add({.destination = destination,
                                    .buffer = sender,
                                    .wire_bytes = wire_bytes,
                                    .first_lane = lane,
                                    .staged = true,
                                    .lost = uplink == kNone});
  if (id == contents_.size()) contents_.emplace_back();
  contents_[id] = contents;
  events_.add(ready, Kind::kAtOutput, id, uplink == kNone ? 0 : uplink << lane_bits_ | lane);
  return wire_bytes;
}

// Arriving

bool Network::admit(PacketId id, Picoseconds now) {
  const Packet& packet = packets_[id];
  if (!packet.staged && !fill_buffer(packet, now)) {
    drop(id);
    return false;
  }
  if (packet.lost ||
      (has_failures_ && !packet.staged && outputs_[channel_of(packet.buffer)].failed)) {
    free_buffer(packet, now);
    drop(id);
    return false;
  }
  return true;
}

void Network::on_packet_at_output(PacketId id, uint32_t lane, Picoseconds now) {
  Packet& packet = packets_[id];
  if (!packet.staged && packet.period != period_) packet.lost = true;
  if (!admit(id, now)) return;
  const Output& output = outputs_[channel_of(lane)];
  if (output.waiting == 0 && output.free_at <= now &&
      lanes_[lane].credits >= buffer_space(packet.wire_bytes)) {
    return transmit(id, lane, now);
  }
  enqueue(id, lane);
  serve(channel_of(lane), now);
}

// Waiting

// The circle goes by the router's ports, with its host's last.
void Network::join_line(PacketId id, uint32_t input, uint32_t output, Picoseconds ready) {
  const std::vector<Channel>& channels = scenario_.topology->channels();
  const Channel& back = channels[channels[channel_of(input)].reverse];
  const uint32_t port = back.to < hosts_ ? UINT16_MAX : back.port;
  fpga_->join(input, {id, output, port << lane_bits_ | input % (1U << lane_bits_), ready});
}

void Network::on_grant(uint32_t lane, Picoseconds now) {
  if (const auto id = fpga_->grant(lane, now)) on_packet_at_output(*id, lane, now);
}

uint32_t& Network::queues_of_input(const Packet& packet) {
  return packet.staged ? staged_queues_[packet.buffer] : lanes_[packet.buffer].first_queue;
}

void Network::enqueue(PacketId id, uint32_t lane) {
  ++outputs_[channel_of(lane)].waiting;
  uint32_t& first = queues_of_input(packets_[id]);
  for (uint32_t index = first; index != kNone; index = queues_[index].next_at_input) {
    Queue& queue = queues_[index];
    if (queue.output != lane) continue;
    packets_[queue.tail].next = id;
    queue.tail = id;
    return;
  }
  first = queues_.add({id, id, lane, kNone, first});
  uint32_t& last = lanes_[lane].last_queue;
  queues_[first].next_at_output =
      last == kNone ? first : std::exchange(queues_[last].next_at_output, first);
  last = first;
}

PacketId Network::dequeue(uint32_t lane) {
  --outputs_[channel_of(lane)].waiting;
  uint32_t& last = lanes_[lane].last_queue;
  const uint32_t index = queues_[last].next_at_output;
  Queue& queue = queues_[index];
  const PacketId id = queue.head;
  if (id != queue.tail) {
    queue.head = packets_[id].next;
    last = index;
    return id;
  }
  queues_[last].next_at_output = queue.next_at_output;
  if (last == index) last = kNone;
  uint32_t* link = &queues_of_input(packets_[id]);
  while (*link != index) link = &queues_[*link].next_at_input;
  *link = queue.next_at_input;
  queues_.remove(index);
  return id;
}

// Leaving

void Network::serve(ChannelId channel, Picoseconds now) {
  Output& output = outputs_[channel];
  if (output.waiting == 0 || output.wake_pending) return;
  const uint32_t lane_mask = (1U << lane_bits_) - 1;
  for (uint32_t turn = 1; output.free_at <= now; ++turn) {
    if (turn > lane_mask + 1) return;  // Every lane waits for credit, which will call again.
    const uint32_t number = (output.last_lane + turn) & lane_mask;
    const uint32_t lane = channel << lane_bits_ | number;
    const Lane& state = lanes_[lane];
    if (state.last_queue == kNone) continue;
    const Packet& first = packets_[queues_[queues_[state.last_queue].next_at_output].head];
    if (state.credits < buffer_space(first.wire_bytes)) continue;
    output.last_lane = number;
    transmit(dequeue(lane), lane, now);
  }
  if (output.waiting == 0) return;
  output.wake_pending = true;
  events_.add(output.free_at, Kind::kOutputFree, channel);
}

void Network::on_output_free(ChannelId channel, Picoseconds now) {
  outputs_[channel].wake_pending = false;
  serve(channel, now);
}

Picoseconds Network::serialisation(const Packet& packet, const Output& output) const {
  return Picoseconds(static_cast<int64_t>(packet.wire_bytes * picoseconds_per_byte_[output.link]));
}

void Network::transmit(PacketId id, uint32_t lane, Picoseconds now) {
  Packet& packet = packets_[id];
  Output& output = outputs_[channel_of(lane)];
  const Picoseconds duration = serialisation(packet, output);
  output.free_at = now + duration;
  if (!output.failed) output.busy += duration;
  ++hops_;

  // An FPGA has no cable between its host and its switch.
  const bool on_chip = fpga_ && (packet.staged || output.to < hosts_);
  const Picoseconds delay = on_chip ? Picoseconds{} : scenario_.cable_delay;
  free_buffer(packet, output.free_at, duration);
  packet.buffer = lane;
  packet.staged = false;
  if (switches_.flow_control == FlowControl::kCredit) {
    lanes_[lane].credits -= buffer_space(packet.wire_bytes);
  }
  if (log_bit_survival_ != 0) {
    packet.lost = random_.happens(-std::expm1(8 * packet.wire_bytes * log_bit_survival_));
  }

  const Picoseconds tail = output.free_at + delay;
  if (output.to >= hosts_) return forward(id, lane, now + delay, tail);
  packet.lost |= output.to != packet.destination;
  events_.add(tail, Kind::kAtHost, id);
}

// The next switch's choice is made now, since when the packet may leave it depends on the output.
void Network::forward(PacketId id, uint32_t lane, Picoseconds head, Picoseconds tail) {
  Packet& packet = packets_[id];
  const ChannelId by = channel_of(lane);
  const uint32_t number = lane - (by << lane_bits_);
  const Hop hop =
      router_->next({outputs_[by].to - hosts_, by, number - packet.first_lane}, packet.destination);
  packet.period = period_;
  if (hop.exit == kNone) {
    packet.lost = true;
    if (fpga_) return join_line(id, lane, kNone, tail);
    return events_.add(tail, Kind::kAtOutput, id, lane);
  }
  const ChannelId onward = outputs_[by].first_onward + hop.exit;
  Picoseconds ready = switches_.cut_through ? head : tail;
  if (scenario_.links.size() > 1) {
    // A faster output must not run out of bytes to send.
    ready = std::max(ready, tail - serialisation(packet, outputs_[onward]));
  }
  const uint32_t onward_lane = onward << lane_bits_ | (packet.first_lane + hop.lane);
  if (fpga_) return join_line(id, lane, onward_lane, ready + switches_.latency);
  events_.add(ready + switches_.latency, Kind::kAtOutput, id, onward_lane);
}

// Flow control

bool Network::fill_buffer(const Packet& packet, Picoseconds now) {
  if (switches_.flow_control == FlowControl::kCredit) return true;
  Lane& lane = lanes_[packet.buffer];
  const uint32_t held = lane.held_bytes + buffer_space(packet.wire_bytes);
  if (held > switches_.buffer_bytes) return false;
  lane.held_bytes = held;
  if (switches_.flow_control == FlowControl::kPause && !lane.paused &&
      held > switches_.buffer_bytes / 2) {
    lane.paused = true;
    events_.add(now + scenario_.cable_delay, Kind::kPause, packet.buffer, 1);
  }
  return true;
}

void Network::free_buffer(const Packet& packet, Picoseconds time, Picoseconds sending) {
  if (packet.staged) return events_.add(time, Kind::kStageFreed, packet.buffer, packet.wire_bytes);
  if (fpga_) {
    fpga_->leave(packet.buffer, time);
    // Its credits come back beat by beat, so the next packet can enter as this one leaves.
    time -= sending;
  }
  if (switches_.flow_control == FlowControl::kCredit) time += scenario_.cable_delay;
  events_.add(time, Kind::kCredit, packet.buffer, buffer_space(packet.wire_bytes));
}

// Without credits, the same event tells the buffer itself that it has room.
void Network::on_credit(uint32_t lane, uint32_t bytes, Picoseconds now) {
  Lane& state = lanes_[lane];
  if (switches_.flow_control == FlowControl::kCredit) {
    state.credits += bytes;
    if (state.last_queue != kNone) serve(channel_of(lane), now);
    return;
  }
  state.held_bytes -= bytes;
  if (state.paused && state.held_bytes <= switches_.buffer_bytes / 4) {
    state.paused = false;
    events_.add(now + scenario_.cable_delay, Kind::kPause, lane, 0);
  }
}

void Network::on_pause(uint32_t lane, bool stop, Picoseconds now) {
  lanes_[lane].credits = stop ? 0 : switches_.buffer_bytes;
  serve(channel_of(lane), now);
}

// Failures

void Network::drop(PacketId id) {
  ++drops_;
  packets_.remove(id);
}

void Network::on_failure(const Failure& failure) {
  has_failures_ = true;
  for (const ChannelId channel : failure.channels) outputs_[channel].failed = true;
}

// Old routes and new ones could deadlock together, so the switches discard what they hold.
void Network::on_reroute(uint32_t period, Picoseconds now) {
  period_ = period;
  router_ = plan_.periods[period].router.get();
  const uint32_t first = scenario_.topology->first_channel(hosts_) << lane_bits_;
  for (uint32_t lane = first; lane < lanes_.size(); ++lane) {
    while (lanes_[lane].last_queue != kNone) {
      const PacketId id = dequeue(lane);
      free_buffer(packets_[id], now);
      drop(id);
    }
  }
}

// Looking ahead

void Network::prefetch_subject(const Event& event) const {
  switch (event.kind) {
    case Kind::kAtOutput:
      start_loading(&outputs_[channel_of(event.detail)]);
      start_loading(&lanes_[event.detail]);
      return start_loading(&packets_[event.subject]);
    case Kind::kAtHost: start_loading(&packets_[event.subject]); [[fallthrough]];
    case Kind::kReceived: return start_loading(&contents_[event.subject]);
    case Kind::kOutputFree:
      start_loading(&outputs_[event.subject]);
      return start_loading(&lanes_[event.subject << lane_bits_]);
    case Kind::kCredit:
      start_loading(&outputs_[channel_of(event.subject)]);
      return start_loading(&lanes_[event.subject]);
    default: return;
  }
}

// A guess, which is right when one input waits for the output's first lane.
const Network::Queue* Network::queue_served_by(const Event& event) const {
  if (event.kind != Kind::kOutputFree && event.kind != Kind::kCredit) return nullptr;
  const uint32_t last =
      lanes_[event.kind == Kind::kCredit ? event.subject : event.subject << lane_bits_].last_queue;
  return last == kNone ? nullptr : &queues_[last];
}

void Network::prefetch_queue(const Event& event) const {
  if (const Queue* queue = queue_served_by(event)) start_loading(queue);
  if (event.kind == Kind::kAtOutput && !packets_[event.subject].staged)
    start_loading(&lanes_[packets_[event.subject].buffer]);
}

void Network::prefetch_packet(const Event& event) const {
  if (const Queue* queue = queue_served_by(event))
    start_loading(&packets_[queues_[queue->next_at_output].head]);
}

std::vector<float> Network::loads(Picoseconds elapsed) const {
  std::vector<float> loads;
  loads.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    loads.push_back(
        std::min(1.0, 1.0 * output.busy.count() / std::max<int64_t>(elapsed.count(), 1)));
  }
  return loads;
}

}  // namespace adverb::fabric
