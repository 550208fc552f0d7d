#include "job/startup/roll_call.hpp"

#include <gmock/gmock.h>

namespace adverb::job {
namespace {

constexpr Answer kNewWait{.awaits = Answer::kMessage, .has_moved = 1};
constexpr Answer kSameWait{.awaits = Answer::kMessage};

TEST(RollCall, WaitsForARankThatComputes) {
  RollCall call(3);
  call.note_end(0);
  call.note_answer(1, kNewWait);
  EXPECT_FALSE(call.is_complete());
}

TEST(RollCall, ARankThatMovedMayHaveSentWhatAnotherAwaits) {
  RollCall call(2);
  call.note_answer(0, kSameWait);
  call.note_answer(1, kNewWait);
  ASSERT_TRUE(call.is_complete());
  EXPECT_FALSE(call.is_deadlock());
  EXPECT_THAT(call.begin_next(), testing::ElementsAre(0, 1));
  EXPECT_FALSE(call.is_complete());
}

TEST(RollCall, SoMayOneThatEndedAfterItsAnswer) {
  RollCall call(2);
  call.note_answer(0, kSameWait);
  call.note_end(0);
  call.note_answer(1, kSameWait);
  ASSERT_TRUE(call.is_complete());
  EXPECT_FALSE(call.is_deadlock());
  EXPECT_THAT(call.begin_next(), testing::ElementsAre(1));
  call.note_answer(1, kSameWait);
  EXPECT_TRUE(call.is_deadlock());
}

TEST(RollCall, NamesTheRankThatLeftAndAFewOthers) {
  RollCall call(1000);
  for (int rank = 0; rank < 999; ++rank) call.note_answer(rank, {Answer::kRank, 0, rank + 1});
  call.note_answer(999, {Answer::kWindowEnd});
  EXPECT_EQ(call.culprit(), 999);
  EXPECT_EQ(
      call.describe(),
      "no rank can go on: rank 999 is destroying a window; rank 0 is waiting for rank 1; "
      "rank 1 is waiting for rank 2; rank 2 is waiting for rank 3; 996 more waiting or ended");
}

}  // namespace
}  // namespace adverb::job
