// Everything that a process shows to its peers on the same host: its keys, the state of its QPs,
// and its posted receives. With it a requester runs the responder's checks itself, even while the
// responder sleeps or is stopped. The memory is sparse, and all zeroes is an empty arena.
#pragma once

#include <array>
#include <atomic>

#include "device/access_log.hpp"
#include "device/counters.hpp"
#include "device/heap.hpp"
#include "device/limits.hpp"
#include "device/region_table.hpp"
#include "os/shared_memory.hpp"

namespace adverb::device {

// Which completions an armed CQ reports.
enum class Arming : uint32_t { kNone, kSolicited, kAll };

constexpr bool is_reported(Arming arming, bool solicited) {
  return arming == Arming::kAll || (arming == Arming::kSolicited && solicited);
}

struct CqRecord {
  std::atomic<Arming> arming;
  Shared<uint32_t> capacity;
};

// Where a receive queue's entries are. It changes as one word when an SRQ grows.
struct alignas(8) ReceiveLayout {
  Offset offset;
  uint16_t capacity_log2;
  uint16_t max_segments;
};

// The next receive to be claimed. A new generation voids every claim that is being made.
struct alignas(8) ReceiveHead {
  uint32_t position;
  uint32_t generation;
};

// A QP as a responder, or an SRQ: they share one space of numbers.
struct alignas(kCacheLine) QueueRecord {
  // Odd while the queue responds, and changed each time that it starts or stops. It is stored last,
  // so whoever reads it before and after the other fields knows that they belong together.
  std::atomic<uint32_t> incarnation;
  Shared<QpType> type;  // Zero for an SRQ.
  Shared<QpState> state;
  Shared<Mtu> mtu;
  Shared<uint8_t> min_rnr_timer;
  Shared<uint8_t> max_dest_rd_atomic;
  Shared<bool> peer_is_local;
  Shared<uint16_t> srq_limit;
  Shared<Access> access;
  Shared<DomainId> domain;
  Shared<QpNumber> number;
  Shared<QpNumber> peer;
  Shared<uint32_t> first_psn;
  Shared<QKey> qkey;
  Shared<uint32_t> receives;  // The record whose queue is used: this one, or an SRQ's.
  Shared<uint32_t> cq;
  Shared<uint64_t> xrc_domain;
  std::atomic<ReceiveLayout> layout;

  // Written by requesters.
  alignas(kCacheLine) std::atomic<ReceiveHead> head;
  Shared<uint64_t> next_psn;  // Under the incarnation that it belongs to; see expected_psn().

  // Only for people to read, so it may be seen half changed.
  struct Description {
    bool is_qp;
    std::array<char, 7> path;
    Gid peer_gid;
  } description;

  static constexpr bool responds(uint32_t incarnation) { return incarnation % 2 == 1; }

  Psn expected_psn(uint32_t current) const {
    const uint64_t word = next_psn;
    return Psn(word >> 32 == current ? static_cast<uint32_t>(word) : first_psn);
  }
  void set_expected_psn(uint32_t current, Psn psn) {
    next_psn = uint64_t{current} << 32 | psn.value();
  }
};
static_assert(sizeof(QueueRecord) == 2 * kCacheLine);

// What the tools that inspect a process share with it and with its peers.
struct alignas(kCacheLine) Controls {
  std::atomic<uint64_t> order;  // From `adverb fault`. The owner clears it once it has obeyed.
  Shared<bool> port_down;
  Shared<bool> wants_wire;  // Peers must not take the local path, which has no packets.
};

class Arena {
 public:
  static constexpr uint64_t kBytes = os::kSpareSharedBytes;
  static constexpr size_t kPathBytes = size_t{2} << 20;
  static constexpr uint32_t kQueues = limits::kNumberBlocks * limits::kNumbersPerBlock;

  // `memory` is kBytes long.
  static Arena& at(std::byte* memory) { return *reinterpret_cast<Arena*>(memory); }
  Arena() = delete;

  QueueRecord* find_queue(QpNumber number) {
    const uint32_t index = raw(number) % limits::kNumbersPerBlock;
    const QpNumber first{raw(number) - index};
    for (uint32_t block = 0; block < number_blocks.size() && first != QpNumber{0}; ++block) {
      if (number_blocks[block] == first) return &queues[block * limits::kNumbersPerBlock + index];
    }
    return nullptr;
  }
  // Those that have ever had a QP or an SRQ.
  std::span<const QueueRecord> used_queues() const {
    return std::span(queues).first(std::min(queues_used.get(), kQueues));
  }
  uint32_t index_of(const QueueRecord& record) const { return &record - queues.data(); }

  Offset allocate(size_t size) { return heap_.allocate(base(), sizeof(Arena), kBytes, size); }
  void release(Offset block, size_t size) { heap_.release(base(), block, size); }
  template <typename Object>
  Object* pointer(Offset offset) {
    return reinterpret_cast<Object*>(base() + offset);
  }

  Counters counters;
  Shared<uint32_t> queues_used;
  std::array<Shared<QpNumber>, limits::kNumberBlocks> number_blocks;  // The first of each.
  Shared<bool> has_on_demand_regions;  // Their pages' protection counts at each access.
  alignas(4096) std::array<std::byte, kPathBytes> path_area;  // The local path's.
  Controls controls;
  AccessLog accesses;
  std::array<CqRecord, limits::kCompletionQueues> cqs;
  std::array<QueueRecord, kQueues> queues;
  RegionTable regions;

 private:
  std::byte* base() { return reinterpret_cast<std::byte*>(this); }

  Heap heap_;
};
static_assert(sizeof(Arena) < Arena::kBytes / 2);

// Whether `adverb fault` has taken down the port of either process.
inline bool is_cut_off(const Arena& one, const Arena& other) {
  return one.controls.port_down || other.controls.port_down;
}

}  // namespace adverb::device
