#include "os/copy.hpp"

#include <gtest/gtest.h>

#include <array>

namespace adverb::os {
namespace {

TEST(CopyBytes, DoesWhatMemmoveDoesAtAnyLengthAndOverlap) {
  constexpr size_t kLongest = 24;
  std::array<std::byte, 3 * kLongest> before;
  for (size_t i = 0; i < before.size(); ++i) before[i] = static_cast<std::byte>(i);
  for (size_t length = 0; length <= kLongest; ++length) {
    for (size_t to = 0; to < 2 * kLongest; ++to) {
      auto found = before;
      auto expected = before;
      copy_bytes(&found[to], &found[kLongest], length);
      std::memmove(&expected[to], &expected[kLongest], length);
      ASSERT_TRUE(found == expected) << length << " bytes to " << to;
    }
  }
}

}  // namespace
}  // namespace adverb::os
