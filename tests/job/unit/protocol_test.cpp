#include "job/startup/protocol.hpp"

#include <gtest/gtest.h>

namespace adverb::job {
namespace {

TEST(Protocol, ARankThatNamesNoRevisionHasTheFirst) {
  Message join(Subject::kJoin);
  join.put(std::string("host")).put(uint32_t{1}).put(std::vector<uint32_t>{0}).put(std::string());
  EXPECT_EQ(Card::read(join).revision, Revision::kFirst);
}

TEST(Protocol, ALauncherThatNamesNoRevisionHasTheFirst) {
  Message welcome(Subject::kWelcome);
  welcome.put(std::vector<uint32_t>{0, 1}).put(uint8_t{0});
  EXPECT_EQ(Layout::read(welcome).revision, Revision::kFirst);
}

}  // namespace
}  // namespace adverb::job
