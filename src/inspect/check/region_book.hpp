// Where each region was registered and deregistered, and which of its pages the program has
// unmapped. A region stays in the book until its place in the table of keys is used again.
#pragma once

#include <functional>
#include <vector>

#include "device/memory.hpp"
#include "inspect/check/reporter.hpp"
#include "os/unmap_log.hpp"

namespace adverb::inspect {

class RegionBook {
 public:
  // Times are positions in the log of accesses.
  struct Loss {
    device::Segment memory;
    uint64_t time;
    Place unmapped;
  };
  struct Region {
    uint32_t key = 0;
    device::RegionAttributes attributes{};
    uint64_t time = 0;
    Place registered = nullptr;
    Place deregistered = nullptr;
    std::vector<Loss> losses;
    // Beyond its losses: it is paged on demand or has been protected, or the log has overflowed.
    bool may_have_holes = false;

    // Nothing if the entry is out of its range.
    std::optional<device::Segment> locate(const device::ScatterEntry& entry) const;
    const Loss* loss_in(device::Segment memory) const;
  };

  using OnLoss = std::function<void(const Region& region, const Loss& loss)>;

  RegionBook(device::Device& device, Reporter& reporter, OnLoss on_loss);
  RegionBook(const RegionBook&) = delete;
  RegionBook& operator=(const RegionBook&) = delete;
  ~RegionBook();

  void add(const device::MemoryRegion& region);
  void remove(const device::MemoryRegion& region);
  // Takes in what has been unmapped, and reports peers' accesses to it. Call it before the others.
  void catch_up() {
    if ((unmaps_ != nullptr && unmaps_->has_news()) || has_losses()) read_logs();
  }
  bool has_losses() const { return regions_with_losses_ != 0; }

  const Region* find(uint32_t key) const {
    const uint32_t index = arena_.regions.index_of(key);
    return key != 0 && index < regions_.size() && regions_[index].key == key ? &regions_[index]
                                                                             : nullptr;
  }
  // Where a loss was not kept, something else may have been mapped since.
  bool can_read(const Region& region, device::Segment memory) const {
    return region.losses.size() < kMostLosses &&
           (!region.may_have_holes || host_.is_mapped(memory, false));
  }
  // Whether the checker can still read `memory`, which it found through `key`.
  bool is_intact(uint32_t key, device::Segment memory) const {
    const Region* region = find(key);
    return region != nullptr && region->deregistered == nullptr && !region->loss_in(memory) &&
           can_read(*region, memory);
  }
  void report_loss(const Region& region, const Loss& loss, std::string_view user, Place posted);

 private:
  static constexpr size_t kMostLosses = 64;

  void read_logs();
  void note_change(const os::UnmapLog::Entry& entry);
  void check_access(const device::MemoryAccess& access, uint64_t time);
  void watch(const Region& region, int change);

  device::Arena& arena_;
  device::Host& host_;
  Reporter& reporter_;
  OnLoss on_loss_;
  os::UnmapLog* unmaps_ = os::UnmapLog::find();
  std::vector<Region> regions_;  // By index in the table of keys.
  uint32_t regions_with_losses_ = 0;
  uint64_t accesses_read_ = 0;
};

}  // namespace adverb::inspect
