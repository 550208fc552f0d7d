// A scatter list whose keys have been checked: plain addresses in the process that owns them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "device/limits.hpp"
#include "os/copy.hpp"

namespace adverb::device {

struct Segment {
  uint64_t address;
  uint64_t length;

  // Only in the owning process.
  std::byte* data() const { return reinterpret_cast<std::byte*>(address); }
  uint64_t end() const { return address + length; }
  bool overlaps(Segment other) const { return address < other.end() && other.address < end(); }
};

inline Segment segment_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<uint64_t>(bytes.data()), bytes.size()};
}

// Copies so that a program which polls the last byte finds all the others in place: first the
// body, then the last aligned word, with each byte written once.
void copy_last_word_last(std::byte* to, const std::byte* from, size_t length);

class Segments {
 public:
  // Leaves the array uninitialised, which `= default` would not always do.
  Segments() {}  // NOLINT(modernize-use-equals-default)
  explicit Segments(Segment only) { append(only); }

  void clear() { count_ = length_ = 0; }
  void append(Segment segment) {
    if (segment.length == 0) return;
    segments_[count_++] = segment;
    length_ += segment.length;
  }

  const Segment* begin() const { return segments_.data(); }
  const Segment* end() const { return begin() + count_; }
  size_t count() const { return count_; }
  uint64_t length() const { return length_; }

  // Calls visit(Segment) for each piece of bytes [offset, offset + length) of the list.
  template <typename Visit>
  void for_each(uint64_t offset, uint64_t length, Visit visit) const {
    for (const Segment* segment = begin(); length != 0 && segment != end(); ++segment) {
      if (offset >= segment->length) {
        offset -= segment->length;
        continue;
      }
      const uint64_t piece = std::min(length, segment->length - offset);
      visit(Segment{segment->address + offset, piece});
      offset = 0;
      length -= piece;
    }
  }

  void gather(uint64_t offset, std::span<std::byte> into) const {
    for_each(offset, into.size(), [to = into.data()](Segment piece) mutable {
      os::copy_bytes(to, piece.data(), piece.length);
      to += piece.length;
    });
  }

  void scatter(uint64_t offset, std::span<const std::byte> bytes) const {
    for_each(offset, bytes.size(), [from = bytes.data()](Segment piece) mutable {
      os::copy_bytes(piece.data(), from, piece.length);
      from += piece.length;
    });
  }

 private:
  size_t count_ = 0;
  uint64_t length_ = 0;
  std::array<Segment, limits::kSegments> segments_;
};

}  // namespace adverb::device
