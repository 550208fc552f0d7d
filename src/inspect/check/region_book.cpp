#include "inspect/check/region_book.hpp"

#include "inspect/explanation.hpp"
#include "inspect/injection.hpp"
#include "os/address_space.hpp"
#include "os/output_file.hpp"

namespace adverb::inspect {
namespace {

using Change = os::UnmapLog::Change;

bool takes_pages(Change change, uint64_t address) {
  if (change != Change::kDiscarded) return change == Change::kUnmapped;
  const std::optional<os::AddressSpace::Area> area = os::AddressSpace().find(address);
  return area && !area->shared;
}

}  // namespace

std::optional<device::Segment> RegionBook::Region::locate(const device::ScatterEntry& entry) const {
  const uint64_t offset = entry.address - attributes.start;
  const uint64_t size = attributes.memory.length;
  if (offset > size || entry.length > size - offset) return std::nullopt;
  return device::Segment{attributes.memory.address + offset, entry.length};
}

const RegionBook::Loss* RegionBook::Region::loss_in(device::Segment memory) const {
  for (const Loss& loss : losses) {
    if (loss.memory.overlaps(memory)) return &loss;
  }
  return nullptr;
}

// What a forked child finds in the log is its parent's.
RegionBook::RegionBook(device::Device& device, Reporter& reporter, OnLoss on_loss)
    : arena_(device.arena()),
      host_(device.host()),
      reporter_(reporter),
      on_loss_(std::move(on_loss)) {
  if (unmaps_ == nullptr) return;
  unmaps_->drain([](const os::UnmapLog::Entry&) {});
  unmaps_->take_overflow();
  unmaps_->clock = &arena_.accesses.clock();
  unmaps_->reading_process = os::process_id();
}

RegionBook::~RegionBook() {
  if (unmaps_ != nullptr) unmaps_->reading_process = 0;
}

void RegionBook::watch(const Region& region, int change) {
  const device::Segment memory = region.attributes.memory;
  if (unmaps_ != nullptr && is_pinned(region.attributes))
    unmaps_->watch(memory.address, memory.length, change);
}

void RegionBook::add(const device::MemoryRegion& region) {
  const uint32_t key = raw(region.local_key());
  const uint32_t index = arena_.regions.index_of(key);
  if (index >= regions_.size()) regions_.resize(index + 1);
  // The clock moves on, so that an unmapping which another thread has yet to log is earlier.
  arena_.accesses.note({.writes = false});
  regions_[index] = {key, region.attributes(), arena_.accesses.position(), reporter_.here()};
  regions_[index].may_have_holes = (region.attributes().access & device::access::kOnDemand) != 0;
  watch(regions_[index], +1);
}

void RegionBook::remove(const device::MemoryRegion& region) {
  Region& entry = regions_[arena_.regions.index_of(raw(region.local_key()))];
  entry.deregistered = reporter_.here();
  if (!std::exchange(entry.losses, {}).empty()) --regions_with_losses_;
  watch(entry, -1);
}

void RegionBook::read_logs() {
  const device::AccessLog& log = arena_.accesses;
  unmaps_->drain([this](const os::UnmapLog::Entry& entry) { note_change(entry); });
  if (unmaps_->take_overflow()) {
    for (Region& region : regions_) region.may_have_holes = true;
  }
  const uint64_t end = log.position();
  accesses_read_ = std::max(accesses_read_, end - std::min(end, device::AccessLog::kCapacity));
  for (; has_losses() && accesses_read_ != end; ++accesses_read_) {
    if (const auto access = log.at(accesses_read_)) check_access(*access, accesses_read_);
  }
}

void RegionBook::note_change(const os::UnmapLog::Entry& entry) {
  const device::Segment gone{entry.address, entry.length};
  for (Region& region : regions_) {
    if (region.key == 0 || region.deregistered != nullptr || !is_pinned(region.attributes) ||
        region.time > entry.time || !region.attributes.memory.overlaps(gone))
      continue;
    if (entry.change == Change::kProtected) region.may_have_holes = true;
    if (!takes_pages(entry.change, std::max(gone.address, region.attributes.memory.address)))
      continue;
    if (region.losses.empty()) ++regions_with_losses_;
    const Loss loss{gone, entry.time, reporter_.keep(entry.stack)};
    if (region.losses.size() < kMostLosses) region.losses.push_back(loss);
    on_loss_(region, loss);
  }
}

void RegionBook::check_access(const device::MemoryAccess& access, uint64_t time) {
  const Region* region = find(raw(access.key));
  const Loss* loss = region != nullptr ? region->loss_in(access.memory) : nullptr;
  if (loss == nullptr || loss->time > time) return;
  report_loss(*region, *loss,
              fmt::format("{}: a peer's {}", label(access.qp), access.writes ? "write" : "read"),
              nullptr);
}

void RegionBook::report_loss(const Region& region, const Loss& loss, std::string_view user,
                             Place posted) {
  reporter_.report(
      Misuse::kRegionUnmapped,
      {{"unmapped", loss.unmapped}, {"posted", posted}, {"registered", region.registered}},
      "{} uses region {:#x} after its bytes [{:#x}, +{}) were unmapped\n"
      "hardware would use the old pages, which the program no longer sees; deregister a region "
      "before its memory goes",
      user, region.key, loss.memory.address, loss.memory.length);
}

}  // namespace adverb::inspect
