// Cables and switches. A packet waits at the output that it wants, but fills the buffer of the
// input and lane by which it came. An output serves its lanes in turn, and within a lane its
// inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "fabric/packet/event_queue.hpp"
#include "fabric/packet/fpga_router.hpp"
#include "fabric/packet/pool.hpp"
#include "fabric/packet/prefetch.hpp"
#include "fabric/packet/route_plan.hpp"
#include "fabric/random.hpp"
#include "wire/packet.hpp"

namespace adverb::fabric {

using PacketId = uint32_t;

// What the hosts put in a packet: the parts of its headers that vary, and no bytes.
struct Contents {
  uint32_t connection;
  uint32_t message;  // of a request
  Psn psn;
  uint32_t length;  // from the RETH
  uint16_t payload_bytes;
  wire::Opcode opcode;
  wire::Syndrome syndrome;
  bool ack_request;
};

class Network {
 public:
  Network(const Scenario& scenario, const RoutePlan& plan, EventQueue& events);

  // Offers a packet to the source's cable at `ready`, and returns its size on the wire. Those bytes
  // come back in a kStageFreed event for sender source × service levels + level when it has left.
  uint32_t inject(NodeId source, NodeId destination, uint8_t service_level,
                  const Contents& contents, Picoseconds ready);

  // For a kAtHost event: whether the packet arrived intact and found room.
  bool admit(PacketId id, Picoseconds now);
  NodeId destination(PacketId id) const { return packets_[id].destination; }
  const Contents& contents(PacketId id) const { return contents_[id]; }
  // An admitted packet will have left its buffer by then.
  void release(PacketId id, Picoseconds time) { free_buffer(packets_[id], time); }
  void forget(PacketId id) { packets_.remove(id); }

  void on_packet_at_output(PacketId id, uint32_t lane, Picoseconds now);
  void on_output_free(ChannelId channel, Picoseconds now);
  void on_grant(uint32_t lane, Picoseconds now);
  void on_credit(uint32_t lane, uint32_t bytes, Picoseconds now);
  void on_pause(uint32_t lane, bool stop, Picoseconds now);
  void on_failure(const Failure& failure);
  void on_reroute(uint32_t period, Picoseconds now);

  // Each starts loading memory that the event will touch, found through what the one before loaded.
  void prefetch_subject(const Event& event) const;
  void prefetch_queue(const Event& event) const;
  void prefetch_packet(const Event& event) const;

  uint64_t hops() const { return hops_; }
  uint64_t drops() const { return drops_; }
  std::vector<float> loads(Picoseconds elapsed) const;

 private:
  // A lane is named by channel << lane_bits_ | its number.
  ChannelId channel_of(uint32_t lane) const { return lane >> lane_bits_; }

  // Speed in a large fabric depends on how many of these share a cache line.
  struct alignas(16) Packet {
    NodeId destination;
    uint32_t buffer;  // the lane by which it came, or while `staged` its sender
    PacketId next;    // in its queue
    uint16_t wire_bytes;
    uint8_t period;          // whose router chose its way
    uint8_t first_lane : 4;  // of its service level
    bool staged : 1;
    bool lost : 1;  // corrupted, or without a route
  };

  struct alignas(32) Output {
    Picoseconds free_at{};
    Picoseconds busy{};
    NodeId to;
    ChannelId first_onward;  // the first channel out of `to`
    uint32_t waiting = 0;    // packets
    uint8_t link;            // among the scenario's
    uint8_t last_lane = 0;
    bool wake_pending = false;
    bool failed = false;
  };

  struct Lane {
    // At the sending end.
    int32_t credits;
    uint32_t last_queue = kNone;  // in a ring, so the next one is served first
    // At the receiving end.
    uint32_t first_queue = kNone;
    uint32_t held_bytes : 31 = 0;
    bool paused : 1 = false;
  };

  // The packets of one input buffer that want one output lane.
  struct Queue {
    PacketId head;
    PacketId tail;
    uint32_t output;
    uint32_t next_at_output;
    uint32_t next_at_input;
  };

  Picoseconds serialisation(const Packet& packet, const Output& output) const;
  const Queue* queue_served_by(const Event& event) const;
  void join_line(PacketId id, uint32_t input, uint32_t output, Picoseconds ready);
  uint32_t& queues_of_input(const Packet& packet);
  void enqueue(PacketId id, uint32_t lane);
  PacketId dequeue(uint32_t lane);
  void serve(ChannelId channel, Picoseconds now);
  void transmit(PacketId id, uint32_t lane, Picoseconds now);
  void forward(PacketId id, uint32_t lane, Picoseconds head, Picoseconds tail);
  bool fill_buffer(const Packet& packet, Picoseconds now);
  // It will have left by `time`, after `sending` on its way out.
  void free_buffer(const Packet& packet, Picoseconds time, Picoseconds sending = {});
  void drop(PacketId id);

  const Scenario& scenario_;
  const RoutePlan& plan_;
  EventQueue& events_;
  SwitchModel switches_;
  uint32_t hosts_;
  uint32_t lane_bits_;
  double log_bit_survival_;
  Random random_;
  bool has_failures_ = false;
  uint8_t period_ = 0;  // It may wrap: only a change matters.
  const Router* router_;

  std::vector<double> picoseconds_per_byte_;  // by link
  std::vector<Output> outputs_;
  std::vector<Lane> lanes_;
  std::optional<FpgaRouters> fpga_;
  std::vector<uint32_t> staged_queues_;  // by sender
  Pool<Packet> packets_;
  std::vector<Contents> contents_;  // by packet
  Pool<Queue> queues_;
  uint64_t hops_ = 0;
  uint64_t drops_ = 0;
};

}  // namespace adverb::fabric
