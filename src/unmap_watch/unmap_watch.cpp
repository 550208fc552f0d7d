// libadverb-check.so, which only `adverb run --check` preloads. It notes when registered memory is
// unmapped, discarded or made unreadable. The C library's allocator unmaps without calling munmap,
// so it watches free too.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "os/linux/unwind.hpp"
#include "os/unmap_log.hpp"
#include "preload/libc.hpp"

extern "C" {
[[gnu::visibility("default")]] constinit adverb::os::UnmapLog adverb_unmap_log{};
void* __sbrk(intptr_t change) noexcept;
}

namespace adverb::os {
namespace {

using Change = UnmapLog::Change;

constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL of Linux 6.13.

bool is_watching() { return adverb_unmap_log.reading_process.load(std::memory_order_relaxed) != 0; }
uint64_t page_above(uint64_t address) { return (address + getpagesize() - 1) & -getpagesize(); }
uint64_t heap_end() { return reinterpret_cast<uint64_t>(__sbrk(0)); }

// Memory that the coming call may take away.
class AtRisk {
 public:
  AtRisk(const void* start, uint64_t length, Change change = Change::kUnmapped)
      : change_(change),
        start_(reinterpret_cast<uint64_t>(start)),
        end_(page_above(start_ + length)),
        matters_(is_watching() && adverb_unmap_log.is_watched(start_, length) &&
                 adverb_unmap_log.reading_process == static_cast<uint32_t>(getpid())),
        time_(matters_ ? adverb_unmap_log.clock.load()->load() : 0) {}

  void has_gone(uint64_t but_for = 0) const {
    const uint64_t start = but_for == 0 ? start_ : page_above(start_ + but_for);
    if (!matters_ || start >= end_) return;
    UnmapLog::Entry entry{change_, start, end_ - start, time_, {}};
    size_t depth = 0;
    walk_stack([&](uintptr_t address, uintptr_t) {
      entry.stack[depth++] = address;
      return depth < entry.stack.size();
    });
    adverb_unmap_log.add(entry);
  }

  void may_have_gone() const {
    const int saved = errno;
    unsigned char resident = 0;
    if (matters_ && mincore(reinterpret_cast<void*>(start_ & -getpagesize()), 1, &resident) != 0)
      has_gone();
    errno = saved;
  }

 private:
  Change change_;
  uint64_t start_;
  uint64_t end_;
  bool matters_;
  uint64_t time_;
};

template <typename Call>
auto watch_heap(Call call) {
  const uint64_t end = is_watching() ? heap_end() : 0;
  const auto result = call();
  if (const uint64_t kept = end != 0 ? page_above(heap_end()) : 0; kept < end)
    AtRisk(reinterpret_cast<void*>(kept), end - kept).has_gone();
  return result;
}

// The allocator unmaps a block that has a mapping to itself, and cuts the heap back.
template <typename Release>
void watch_allocator(void* block, Release release) {
  if (block == nullptr || !is_watching()) return release();
  const size_t size = malloc_usable_size(block);
  const AtRisk own(block, size >= 4000 ? size : 0);
  watch_heap([&] {
    release();
    own.may_have_gone();
    return 0;
  });
}

uint64_t segment_bytes(int segment) {
  shmid_ds status{};
  return shmctl(segment, IPC_STAT, &status) == 0 ? status.shm_segsz : 0;
}

// The kernel lists a System V segment with its ID for an inode. AddressSpace would load the C++
// runtime into every program.
uint64_t bytes_attached_at(const void* address) {
  FILE* const maps = is_watching() ? fopen("/proc/thread-self/maps", "rce") : nullptr;
  if (maps == nullptr) return 0;
  void* start = nullptr;
  char sharing = 0;
  unsigned long inode = 0;
  while (start < address &&
         fscanf(maps, "%p-%*x %*3c%c %*x %*s %lu%*[^\n]", &start, &sharing, &inode) == 3) {
  }
  fclose(maps);
  return start == address && sharing == 's' ? segment_bytes(static_cast<int>(inode)) : 0;
}

void note_protection(const void* start, size_t length, int protection) {
  if ((protection & PROT_READ) == 0) AtRisk(start, length, Change::kProtected).has_gone();
}

AtRisk risk_of_advice(const void* start, size_t length, int advice) {
  switch (advice) {
    case MADV_DONTNEED:
    case MADV_DONTNEED_LOCKED: return {start, length, Change::kDiscarded};
    case MADV_REMOVE:
    case kInstallGuard: return {start, length};
    default: return {start, 0};  // MADV_FREE and MADV_PAGEOUT spare pinned pages.
  }
}

// dlsym may call free.
[[gnu::tls_model("initial-exec")]] constinit thread_local volatile bool is_finding_free = false;

}  // namespace
}  // namespace adverb::os

using adverb::os::AtRisk;

// These four are noted beforehand, since another thread may crash on the memory at once.
ADVERB_EXPORT int munmap(void* start, size_t length) noexcept {
  if (reinterpret_cast<uint64_t>(start) % getpagesize() == 0) AtRisk(start, length).has_gone();
  return ADVERB_NEXT(munmap)(start, length);
}

ADVERB_EXPORT int shmdt(const void* start) noexcept {
  AtRisk(start, adverb::os::bytes_attached_at(start)).has_gone();
  return ADVERB_NEXT(shmdt)(start);
}

ADVERB_EXPORT int mprotect(void* start, size_t length, int protection) noexcept {
  adverb::os::note_protection(start, length, protection);
  return ADVERB_NEXT(mprotect)(start, length, protection);
}

ADVERB_EXPORT int pkey_mprotect(void* start, size_t length, int protection, int key) noexcept {
  adverb::os::note_protection(start, length, protection);
  return ADVERB_NEXT(pkey_mprotect)(start, length, protection, key);
}

ADVERB_EXPORT int madvise(void* start, size_t length, int advice) noexcept {
  const AtRisk memory = adverb::os::risk_of_advice(start, length, advice);
  const int result = ADVERB_NEXT(madvise)(start, length, advice);
  if (result == 0) memory.has_gone();
  return result;
}

ADVERB_EXPORT void* shmat(int segment, const void* start, int flags) noexcept {
  void* const result = ADVERB_NEXT(shmat)(segment, start, flags);
  if (result != MAP_FAILED && (flags & SHM_REMAP) != 0)
    AtRisk(result, adverb::os::segment_bytes(segment)).has_gone();
  return result;
}

ADVERB_EXPORT void* mmap(void* start, size_t length, int protection, int flags, int file,
                         off_t offset) noexcept {
  const AtRisk memory(start, (flags & MAP_FIXED) != 0 ? length : 0);
  void* const result = ADVERB_NEXT(mmap)(start, length, protection, flags, file, offset);
  if (result != MAP_FAILED) memory.has_gone();
  return result;
}
ADVERB_EXPORT_ALIAS(mmap64, mmap);

ADVERB_EXPORT void* mremap(void* start, size_t length, size_t new_length, int flags, ...) noexcept {
  va_list more;
  va_start(more, flags);
  void* const target =
      (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(more, void*) : nullptr;
  va_end(more);
  const AtRisk left(start, length);
  const AtRisk covered(target, (flags & MREMAP_FIXED) != 0 ? new_length : 0);
  void* const result = ADVERB_NEXT(mremap)(start, length, new_length, flags, target);
  if (result == MAP_FAILED) return result;
  left.has_gone(result == start ? new_length : 0);
  covered.has_gone();
  return result;
}

ADVERB_EXPORT int brk(void* end) noexcept {
  return adverb::os::watch_heap([&] { return ADVERB_NEXT(brk)(end); });
}

ADVERB_EXPORT void* sbrk(intptr_t change) noexcept {
  return adverb::os::watch_heap([&] { return ADVERB_NEXT(sbrk)(change); });
}

ADVERB_EXPORT int malloc_trim(size_t spare) noexcept {
  return adverb::os::watch_heap([&] { return ADVERB_NEXT(malloc_trim)(spare); });
}

ADVERB_EXPORT void free(void* block) noexcept {
  using adverb::os::is_finding_free;
  if (is_finding_free) return;
  is_finding_free = true;
  const auto release = ADVERB_NEXT(free);
  is_finding_free = false;
  adverb::os::watch_allocator(block, [&] { release(block); });
}

ADVERB_EXPORT void* realloc(void* block, size_t size) noexcept {
  void* result = nullptr;
  adverb::os::watch_allocator(block, [&] { result = ADVERB_NEXT(realloc)(block, size); });
  return result;
}
