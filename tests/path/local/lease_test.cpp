#include <thread>

#include "path/local/leases.hpp"

namespace adverb::local {
namespace {

using namespace std::chrono_literals;

TEST_F(Leases, ARevocationBeginsAnEpochAndPassesOverOtherMemory) {
  const OpenLease open(desk_.lease, {1000, 100});
  const Epoch before = lobby_.epoch;
  revoke(lobby_, {900, 100});
  revoke(lobby_, {1100, 100});
  EXPECT_NE(lobby_.epoch, before);
  EXPECT_NE(desk_.lease.called_off, desk_.lease.turn);
}

TEST_F(Leases, ThreadsTouchNothingOnceTheirEpochIsRevoked) {
  std::atomic<Epoch> granted{Epoch{UINT64_MAX}};
  std::atomic<int> copies = 0;
  const std::jthread visitor([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20us)) {
      const Epoch epoch = granted;
      const OpenLease open(desk_.lease, target());
      if (lobby_.epoch.load() != epoch) continue;
      ++copies;
      std::this_thread::sleep_for(200us);
      word_ = 1;
    }
  });
  for (int round = 0; round < 50; ++round) {
    const int before = copies;
    granted = lobby_.epoch.load();
    while (copies == before) std::this_thread::sleep_for(20us);
    revoke(lobby_, target());
    ASSERT_EQ(std::exchange(word_, 0), 1);
  }
}

}  // namespace
}  // namespace adverb::local
