// A thread that waits for an event may be left behind when what it waits on is destroyed.
#include <fcntl.h>

#include "support/waiter.hpp"
#include "verbs/expectations.hpp"

namespace adverb::test {
namespace {

constexpr int kTeardownRounds = 1000;
constexpr Shape kOverrunnable{.cq_entries = 1, .memory = 4096};

std::function<int()> notification_on(ibv_comp_channel* channel) {
  return [channel] {
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    if (ibv_get_cq_event(channel, &cq, &cq_context) != 0) return errno;
    ibv_ack_cq_events(cq, 1);
    return 0;
  };
}

std::function<int()> event_on(ibv_context* context) {
  return [context] {
    ibv_async_event event;
    if (ibv_get_async_event(context, &event) != 0) return errno;
    ibv_ack_async_event(&event);
    return 0;
  };
}

void flush_receives(const Endpoint& end, int count) {
  end.enter(IBV_QPS_INIT);
  must(ibv_req_notify_cq(end.receive_cq.get(), 0));
  for (int i = 0; i < count; ++i) end.post_receive();
  end.enter(IBV_QPS_ERR);
}

TEST(Teardown, WaitOutlivesItsChannelAndLeavesTheNextAlone) {
  const Device device;
  for (int round = 0; round < kTeardownRounds; ++round) {
    std::optional<Endpoint> end(std::in_place, kOverrunnable, device);
    Waiter waiter(notification_on(end->channel.get()));
    flush_receives(*end, 1);
    stagger(round);
    end.reset();
    if (round % 2 == 1) flush_receives(end.emplace(kOverrunnable, device), 1);
    ASSERT_EQ(waiter.finish().value_or(0), 0) << "in round " << round;
    ASSERT_TRUE(!end || readable(end->channel->fd)) << "in round " << round;
  }
}

TEST(Teardown, WaitOutlivesItsContext) {
  for (int round = 0; round < kTeardownRounds; ++round) {
    std::optional<Endpoint> end(std::in_place, kOverrunnable);
    Waiter waiter(event_on(end->device.context()));
    flush_receives(*end, 8);
    stagger(round);
    end.reset();
    const int error = waiter.finish().value_or(0);
    ASSERT_TRUE(error == 0 || error == EIO) << "error " << error;  // Some kernels give EIO.
  }
}

TEST(Teardown, CancelledWaitLeavesNoDescriptorOpen) {
  const Device device;
  Owned<ibv_comp_channel> channel = own(ibv_create_comp_channel(device.context()));
  const int descriptor = channel->fd;
  EXPECT_FALSE(Waiter(notification_on(channel.get())).finish());
  channel.reset();
  EXPECT_EQ(fcntl(descriptor, F_GETFD), -1);
}

}  // namespace
}  // namespace adverb::test
