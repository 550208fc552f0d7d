// What follows from the kernel's keeping and steering the port's sockets.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "broker/sharers.hpp"

namespace adverb::test {
namespace {

using KernelSteering = PortGroup;

ino_t identity(const os::Handle& handle) {
  struct stat status {};
  fstat(handle.native(), &status);
  return status.st_ino;
}

TEST_F(KernelSteering, ADeadProcesssSocketIsReused) {
  const ino_t socket = identity(add_sharer().socket->handle());
  add_sharer();
  remove_first_sharer();
  EXPECT_EQ(identity(add_sharer().socket->handle()), socket);
}

TEST_F(KernelSteering, OutlivesTheBroker) {
  for (int i = 0; i < 4; ++i) add_sharer();
  remove_first_sharer();
  kill_broker();
  sharers_.pop_front();
  expect_each_gets_its_own();
}

TEST_F(KernelSteering, TellsAnotherJobFromAnotherProgram) {
  add_sharer();
  Sharer outsider({scope_.job + "-other", scope_.port});
  EXPECT_THAT([&] { outsider.share.acquire(); }, testing::ThrowsMessage<std::system_error>(
                                                     testing::HasSubstr("another of your jobs")));
}

}  // namespace
}  // namespace adverb::test
