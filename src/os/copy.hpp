// memmove, without the call for the lengths that small messages have. The call alone is a tenth of
// such a message's time where it goes into a DLL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace adverb::os {

inline void copy_bytes(std::byte* to, const std::byte* from, size_t length) {
  if (length >= 8 && length <= 16) {
    uint64_t first = 0;
    uint64_t last = 0;
    std::memcpy(&first, from, 8);
    std::memcpy(&last, from + length - 8, 8);
    std::memcpy(to, &first, 8);
    std::memcpy(to + length - 8, &last, 8);
  } else if (length != 0) {
    std::memmove(to, from, length);
  }
}

}  // namespace adverb::os
