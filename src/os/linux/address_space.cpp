#include "os/address_space.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <string>

namespace adverb::os {
namespace {

// struct procmap_query of Linux 6.11, which Debian 12's headers lack.
struct AreaQuery {
  uint64_t size = sizeof(AreaQuery);
  uint64_t query_flags, address, start, end, flags, page_size, file_offset, inode;
  uint32_t major, minor, name_size, build_id_size;
  uint64_t name_address, build_id_address;
};
constexpr unsigned long kQueryArea = _IOWR('f', 17, AreaQuery);

std::optional<AddressSpace::Area> parse_area(const std::string& line) {
  AddressSpace::Area area{};
  std::array<char, 5> flags{};
  unsigned major = 0;
  unsigned minor = 0;
  if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64,
                  &area.start, &area.end, flags.data(), &area.file_offset, &major, &minor,
                  &area.inode) != 7) {
    return std::nullopt;
  }
  area.readable = flags[0] == 'r';
  area.writable = flags[1] == 'w';
  area.shared = flags[3] == 's';
  area.device = makedev(major, minor);
  return area;
}

}  // namespace

// /proc/self would be the main thread, which may have ended.
AddressSpace::AddressSpace()
    : maps_(static_cast<int>(
          syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC))) {
  can_query_ = maps_ && query(reinterpret_cast<uint64_t>(this)).has_value();
}

std::optional<AddressSpace::Area> AddressSpace::find(uint64_t address) const {
  return can_query_ ? query(address) : scan(address);
}

std::optional<AddressSpace::Area> AddressSpace::query(uint64_t address) const {
  AreaQuery found{.address = address};
  if (ioctl(maps_.native(), kQueryArea, &found) != 0) return std::nullopt;
  return Area{found.start,
              found.end,
              (found.flags & 1) != 0,
              (found.flags & 2) != 0,
              (found.flags & 8) != 0,
              makedev(found.major, found.minor),
              found.inode,
              found.file_offset};
}

std::optional<AddressSpace::Area> AddressSpace::scan(uint64_t address) const {
  std::string text;
  std::array<char, 4096> chunk{};
  for (off_t offset = 0;;) {
    const long count = syscall(SYS_pread64, maps_.native(), chunk.data(), chunk.size(), offset);
    if (count <= 0) return std::nullopt;
    offset += count;
    text.append(chunk.data(), count);
    for (size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
      const std::optional<Area> area = parse_area(text.substr(0, end));
      if (area && area->end > address) return area->start <= address ? area : std::nullopt;
    }
  }
}

bool AddressSpace::is_mapped(uint64_t address, uint64_t length, bool writable) const {
  const uint64_t end = address + length;
  if (!maps_) {  // Without /proc, holes can be found but protection cannot.
    const uint64_t page = address & ~static_cast<uint64_t>(getpagesize() - 1);
    return syscall(SYS_msync, page, end - page, MS_ASYNC) == 0;
  }
  while (address < end) {
    const std::optional<Area> area = find(address);
    if (!area || !(writable ? area->writable : area->readable)) return false;
    address = area->end;
  }
  return true;
}

}  // namespace adverb::os
