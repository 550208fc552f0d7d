#include <list>
#include <set>

#include "broker/fixture.hpp"
#include "os/daemon.hpp"

namespace adverb::test {
namespace {

using control::Presence;
using control::Slot;
using control::SlotClaim;
using Slots = BrokerTest;
using Directory = BrokerTest;

bool is_same_file(const os::Handle& one, const os::Handle& other) {
  const os::Mapping first(one, device::Arena::kBytes);
  const os::Mapping second(other, device::Arena::kBytes);
  const size_t last = device::Arena::kBytes - 1;
  const std::byte changed = ~second.data()[last];
  first.data()[last] = changed;
  return second.data()[last] == changed;
}

TEST_F(Slots, EveryOneIsGivenOutOnceAndTheNextIsRefused) {
  os::raise_handle_limit();
  std::list<SlotClaim> claims;
  std::set<Slot> slots;
  while (claims.size() < 1022) slots.insert(claims.emplace_back(scope_).slot());
  EXPECT_EQ(slots.size(), 1022U);
  EXPECT_EQ(*slots.begin(), Slot{1});
  EXPECT_EQ(*slots.rbegin(), Slot{1022});
  EXPECT_THROW(SlotClaim{scope_}, std::system_error);

  const Slot freed = claims.back().slot();
  EXPECT_TRUE(is_held(scope_, freed));
  claims.pop_back();
  EXPECT_FALSE(is_held(scope_, freed));
  EXPECT_FALSE(claims.front().wake(freed));
  EXPECT_EQ(SlotClaim(scope_).slot(), freed);
}

TEST_F(Slots, WakingGetsThroughAfterManyWakesThatNobodyRead) {
  const SlotClaim waker(scope_);
  std::list<SlotClaim> deaf;
  while (deaf.size() < 100) {
    const Slot slot = deaf.emplace_back(scope_).slot();
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(waker.wake(slot));
  }
  const SlotClaim sleeper(scope_);
  EXPECT_FALSE(readable(sleeper.handle(), 0s));
  for (int i = 0; i < 40; ++i) waker.wake(sleeper.slot());
  EXPECT_TRUE(readable(sleeper.handle(), 0s));
  sleeper.drain();
  EXPECT_FALSE(readable(sleeper.handle(), 0s));
}

TEST_F(Directory, IntroducesTheHolderOfAnyOfItsSlots) {
  Member asker(scope_);
  Member holder(scope_);
  const SlotClaim further(scope_);
  EXPECT_EQ(asker.client.introduce(further.slot()).presence, Presence::kNotYet);
  holder.client.add_slot(further.slot());

  const control::Introduction found = asker.client.introduce(further.slot());
  ASSERT_EQ(found.presence, Presence::kFound);
  EXPECT_EQ(found.home, holder.claim.slot());
  EXPECT_EQ(found.process, os::ProcessIdentity::own().id);
  EXPECT_TRUE(is_same_file(found.arena, holder.arena));
  EXPECT_TRUE(is_same_file(found.memory, holder.memory));
}

TEST_F(Directory, AProcessMayHaveNoMemoryToGive) {
  const SlotClaim claim(scope_);
  control::Client client(scope_, claim.slot(), new_file(), {});
  const control::Introduction found = client.introduce(claim.slot());
  EXPECT_TRUE(found.arena);
  EXPECT_FALSE(found.memory);
}

TEST_F(Directory, ProcessesTellANewBrokerWhatTheyHold) {
  Member asker(scope_);
  Member holder(scope_);
  const SlotClaim further(scope_);
  holder.client.add_slot(further.slot());
  EXPECT_FALSE(readable(holder.client.handle(), 0s));
  kill_broker();

  EXPECT_EQ(asker.client.introduce(further.slot()).presence, Presence::kNotYet);
  ASSERT_TRUE(readable(holder.client.handle()));
  holder.client.service();
  EXPECT_FALSE(readable(holder.client.handle(), 0s));
  EXPECT_TRUE(is_same_file(asker.client.introduce(further.slot()).arena, holder.arena));
}

TEST_F(Directory, AProcessThatReadsNothingDoesNotHoldUpOthers) {
  Member other(scope_);
  control::Connection deaf = control::Connection::find(scope_).value();
  constexpr int kRequests = 2000;
  for (int i = 0; i < kRequests; ++i) deaf.send(control::Message(control::Introduce{Slot{0}}));
  EXPECT_EQ(other.client.introduce(other.claim.slot()).presence, Presence::kFound);
  for (int i = 0; i < kRequests; ++i) deaf.await(control::Kind::kIntroduced);
}

TEST_F(Directory, ANonsenseMessageEndsOnlyItsOwnConnection) {
  Member other(scope_);
  const uint32_t broker = broker_process();
  for (const size_t size : {1, 4, 64}) {
    control::Connection confused = control::Connection::find(scope_).value();
    control::Message nonsense;
    nonsense.bytes.assign(size, std::byte{0x7f});
    confused.send(nonsense);
    EXPECT_THROW(confused.await(control::Kind::kJoined), control::BrokerLost);
  }
  EXPECT_EQ(broker_process(), broker);
}

TEST_F(Directory, TheBrokerExitsWhenTheLastProcessHasLeft) {
  std::optional<Member> member(scope_);
  const uint32_t broker = broker_process();
  member.reset();
  EXPECT_TRUE(eventually([&] { return has_ended(broker); }));
}

}  // namespace
}  // namespace adverb::test
