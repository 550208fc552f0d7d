// Several devices in one thread, on a clock that the test moves. A device that is not called is as
// good as stopped, so each test chooses the instruction at which that happens.
#include "path/local/local_path.hpp"

#include <gtest/gtest.h>

#include <deque>

#include "device/fixture.hpp"

namespace adverb::local {
namespace {

using namespace std::chrono_literals;
using device::Operation;
using device::Outcomes;
using device::QueuePair;
using device::Status;

constexpr Status kOk = Status::kSuccess;

// What a process would have. It holds the slot of its number.
struct Node : device::TestArena {
  Node(Neighbourhood& neighbourhood, uint16_t number)
      : host(number), path(device, neighbourhood, control::Slot{number}) {
    device.add_path(*(host.path = &path));
    path.life_sign().hold();
  }
  ~Node() { die(); }

  void die() {
    if (path.life_sign().shows()) path.life_sign().release();
  }
  QueuePair& new_qp(bool on_srq = false) {
    const device::QpCreation creation{device::QpType::kRc,     &domain,         nullptr, &cq, &cq,
                                      on_srq ? &srq : nullptr, {8, 8, 1, 1, 0}, true};
    return qps.emplace_back(device, creation, events);
  }
  // Runs the service thread as it asks to be run, and at least once.
  void wait(Duration duration) {
    const Time end = host.time + duration;
    for (Time next = host.time; next <= end; next = std::min(next, host.alarm)) {
      host.time = next;
      host.alarm = kNever;
      next = device.service(host.time);
    }
    host.time = end;
  }

  device::TestHost host;
  device::Events events;
  device::Device device{arena, host};
  LocalPath path;
  device::ProtectionDomain domain{device};
  device::CompletionQueue cq{device, 255, events};
  device::Buffer buffer{domain, 1 << 18};
  device::SharedReceiveQueue srq{domain, {32, 1}, events};
  std::deque<QueuePair> qps;
};

class Neighbours : public testing::Test, protected Neighbourhood {
 protected:
  control::Introduction introduce(control::Slot slot) override {
    if (raw(slot) > nodes_.size()) return {};
    Node& node = nodes_[raw(slot) - 1];
    return {control::Presence::kFound, slot, 0, node.file.duplicate()};
  }
  void wake(control::Slot) override {}
  void cannot_meet(const std::exception& error) override { ADD_FAILURE() << error.what(); }
  ~Neighbours() override {
    for (Node& node : nodes_) node.qps.clear();
  }

  Node& new_node() {
    Neighbourhood& neighbourhood = *this;
    return nodes_.emplace_back(neighbourhood, nodes_.size() + 1);
  }
  // Returns the sender's end of a new connection to the owner's SRQ.
  QueuePair& connect(Node& sender, const device::QpAttributes& attributes = {.max_rd_atomic = 1}) {
    QueuePair &near = sender.new_qp(), &far = owner_.new_qp(true);
    bring_up(near, far.number(), attributes);
    bring_up(far, near.number());
    return near;
  }
  void offer(uint64_t id, uint32_t length = 64) {
    const device::ScatterEntry entry = owner_.buffer.at(id * 64, length);
    ASSERT_EQ(owner_.srq.post(id, {&entry, 1}), nullptr);
  }

  // The sender, as it stands between claiming a receive and publishing its block.
  struct HalfSent {
    HalfSent(Neighbourhood& neighbourhood, Node& sender, const QueuePair& to)
        : peer(neighbourhood, Lobby::of(sender.arena), neighbourhood.introduce(control::Slot{1})),
          qp(*peer.arena().find_queue(to.number())),
          addressee{peer, {qp, peer.arena(), peer.arena().queues[qp.receives]}, qp.incarnation} {
      EXPECT_TRUE(peer.visit());
      device::ReceiveClaim claim(peer.arena(), addressee.target.queue);
      EXPECT_TRUE(courier.emplace(addressee, 0).commit(claim));
    }
    bool resume() { return courier && courier->deliver(Block::Kind::kMessage, {Operation::kSend}); }

    Peer peer;
    device::QueueRecord& qp;
    Addressee addressee;
    std::optional<Courier> courier;
  };

  std::deque<Node> nodes_;
  Node& owner_ = new_node();
  Node& sender_ = new_node();
};

TEST_F(Neighbours, AWriteIsNotUndoneWhenAnEarlierSendIsPolled) {
  QueuePair& qp = connect(sender_);
  offer(0);
  sender_.buffer.bytes[0] = sender_.buffer.bytes[1] = std::byte{1};
  sender_.buffer.bytes[2] = std::byte{2};
  post(qp, {1, Operation::kSend}, sender_.buffer.at(0, 2));
  post(qp, {.wr_id = 2, .operation = Operation::kWrite, .remote = owner_.buffer.remote(0)},
       sender_.buffer.at(2, 1));
  EXPECT_EQ(poll(sender_.cq), (Outcomes{{1, kOk}, {2, kOk}}));
  EXPECT_EQ(poll(owner_.cq), (Outcomes{{0, kOk}}));
  EXPECT_EQ(owner_.buffer.bytes[0], std::byte{2});
  EXPECT_EQ(owner_.buffer.bytes[1], std::byte{1});
}

// The owner has taken the first of two SENDs, and stalls while it places that.
TEST_F(Neighbours, AReadWaitsForAStalledOwnerOnlyIfReceivesOverlap) {
  QueuePair& qp = connect(sender_);
  for (const uint64_t second : {1, 0}) {
    offer(0);
    offer(second);
    sender_.buffer.bytes[1] = std::byte(7 + second);
    post(qp, {1, Operation::kSend}, sender_.buffer.at(0, 1));
    Lobby::of(owner_.arena).desks[0].lane.cursor |= Cursor::kOwnerPlacing;
    post(qp, {2, Operation::kSend}, sender_.buffer.at(1, 1));
    post(qp,
         {.wr_id = 3, .operation = Operation::kRead, .remote = owner_.buffer.remote(second * 64)},
         sender_.buffer.at(2, 1));
    EXPECT_EQ(poll(sender_.cq).size(), second == 0 ? 2 : 3);
    EXPECT_EQ(poll(owner_.cq).size(), 2);
    EXPECT_EQ(poll(sender_.cq).size(), second == 0 ? 1 : 0);
    EXPECT_EQ(sender_.buffer.bytes[2], sender_.buffer.bytes[1]);
  }
}

TEST_F(Neighbours, EveryOneOfManySendersIsHeard) {
  std::vector<QueuePair*> qps;
  while (qps.size() < 20) qps.push_back(&connect(new_node()));
  std::mt19937_64 random(1);
  for (int round = 0; round < 8; ++round) {
    std::ranges::shuffle(qps, random);
    for (uint64_t id = 0; id < qps.size(); ++id) {
      offer(id);
      post(*qps[id], {id, Operation::kSend});
      if (round % 2 == 1) {
        ASSERT_EQ(poll(owner_.cq, 1), (Outcomes{{id, kOk}}));
      }
    }
    ASSERT_EQ(poll(owner_.cq).size(), round % 2 == 1 ? 0 : qps.size());
  }
}

TEST_F(Neighbours, AStoppedSenderKeepsItsReceiveAndHoldsUpNobody) {
  connect(sender_);
  QueuePair& other = connect(new_node());
  offer(1);
  offer(2);
  HalfSent stopped(*this, sender_, owner_.qps[0]);
  post(other, {9, Operation::kSend});
  owner_.wait(10s);
  EXPECT_EQ(poll(owner_.cq), (Outcomes{{2, kOk}}));
  EXPECT_TRUE(stopped.resume());
  EXPECT_EQ(poll(owner_.cq), (Outcomes{{1, kOk}}));
}

TEST_F(Neighbours, TheReceiveOfAKilledSenderGoesToAnother) {
  connect(sender_);
  QueuePair& other = connect(new_node());
  offer(1);
  const HalfSent killed(*this, sender_, owner_.qps[0]);
  sender_.die();
  owner_.wait(1s);
  post(other, {9, Operation::kSend});
  EXPECT_EQ(poll(owner_.cq), (Outcomes{{1, kOk}}));
}

TEST_F(Neighbours, ASenderThatResumesAfterTheQueuePairIsGoneGivesItsReceiveBack) {
  connect(sender_);
  QueuePair& other = connect(new_node());
  offer(1);
  HalfSent stopped(*this, sender_, owner_.qps[0]);
  owner_.qps.pop_front();
  EXPECT_FALSE(stopped.resume());
  owner_.wait(1s);
  EXPECT_EQ(poll(owner_.cq), Outcomes{});
  post(other, {9, Operation::kSend});
  EXPECT_EQ(poll(owner_.cq), (Outcomes{{1, kOk}}));
}

TEST_F(Neighbours, AnAtomicTakesTheLockFromAHolderThatHasStopped) {
  QueuePair& qp = connect(sender_);
  Lobby::of(owner_.arena).atomics_lock += 1;
  device::SendRequest add{
      .wr_id = 1, .operation = Operation::kFetchAndAdd, .remote = owner_.buffer.remote(0)};
  add.remote.compare_or_add = 5;
  post(qp, add, sender_.buffer.at(0, 8));
  EXPECT_EQ(poll(sender_.cq), (Outcomes{{1, kOk}}));
  EXPECT_EQ(owner_.buffer.bytes[0], std::byte{5});
}

TEST_F(Neighbours, ADeadPeerFailsARequestAfterExactlyItsRetries) {
  QueuePair& qp = connect(sender_, {.timeout = 14, .retry_count = 3});
  owner_.die();
  post(qp, {1, Operation::kSend});
  sender_.wait(4 * ack_timeout(14) - 1ns);
  EXPECT_EQ(poll(sender_.cq), Outcomes{});
  sender_.wait(1ns);
  EXPECT_EQ(poll(sender_.cq), (Outcomes{{1, Status::kRetryExceeded}}));
}

TEST_F(Neighbours, TimeThatASenderSpendsStoppedCostsItOneRetry) {
  QueuePair& qp = connect(sender_, {.rnr_retry = 2});
  post(qp, {1, Operation::kSend});
  sender_.host.time += 1h;
  sender_.wait(0s);
  offer(0);
  EXPECT_EQ(poll(sender_.cq), (Outcomes{{1, kOk}}));
}

}  // namespace
}  // namespace adverb::local
