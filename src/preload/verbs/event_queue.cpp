#include "preload/verbs/event_queue.hpp"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <mutex>

#include "os/linux/check.hpp"
#include "preload/failing_verbs.hpp"
#include "preload/ledger.hpp"
#include "preload/libc.hpp"

namespace adverb::preload {
namespace {

// Not a local of wait(), whose frame may have no destructor (see NoCancellation). A thread that is
// cancelled there lets go of the queue as it ends.
thread_local std::shared_ptr<EventQueue> awaited_queue;

}  // namespace

void EventSource::raise() {
  if (queue_ == nullptr) return;
  if (pending_++ == 0) link_last();
  const uint64_t one = 1;
  syscall(SYS_write, queue_->descriptor(), &one, sizeof one);  // Not a cancellation point.
}

void EventSource::withdraw() {
  unlink();
  for (; pending_ > 0; --pending_) {
    // This finds nothing if a thread in wait() has the count already. That thread then goes round.
    uint64_t one = 0;
    const iovec buffer{&one, sizeof one};
    preadv2(queue_->descriptor(), &buffer, 1, -1, RWF_NOWAIT);
  }
}

void EventSource::link_last() {
  next_ = &queue_->ends_;
  previous_ = next_->previous_;
  previous_->next_ = next_->previous_ = this;
}

void EventSource::unlink() {
  previous_->next_ = next_;
  next_->previous_ = previous_;
  previous_ = next_ = this;
}

EventQueue::EventQueue(const Tenure& tenure)
    : tenure_(tenure),
      count_(os::check(eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC), "creating an event descriptor")) {}

int EventQueue::wait(const char* verb, ibv_async_event& event) {
  if (tenure_.adapter == nullptr) return turn_down({verb}, kInherited), -1;
  if (unless_failing(verb) != 0) return -1;
  hold();
  ssize_t size = 0;
  do {
    uint64_t one = 0;
    size = read(descriptor(), &one, sizeof one);
  } while (size >= 0 && !take(event));
  let_go();
  return size < 0 ? -1 : 0;
}

[[gnu::noinline]] void EventQueue::hold() noexcept { awaited_queue = shared_from_this(); }

[[gnu::noinline]] void EventQueue::let_go() noexcept {
  const int error = errno;
  awaited_queue.reset();
  errno = error;
}

// Not inlined, to keep the lock's guard out of the frame that blocks (see NoCancellation).
[[gnu::noinline]] bool EventQueue::take(ibv_async_event& event) noexcept {
  const std::lock_guard lock(*tenure_.adapter);
  EventSource& first = *ends_.next_;
  if (&first == &ends_) return false;
  first.unlink();
  if (--first.pending_ > 0) first.link_last();
  ++first.delivered_;
  event = first.event_;
  return true;
}

void Acknowledgements::add(uint32_t events) const {
  pthread_mutex_lock(&mutex);
  count += events;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
}

void Acknowledgements::await(uint32_t delivered, const Call& call) const {
  const NoCancellation guard;
  const auto are_late = [&](Duration patience) {
    const int64_t end = (std::chrono::system_clock::now().time_since_epoch() + patience).count();
    const timespec deadline{end / std::nano::den, end % std::nano::den};
    while (count != delivered && pthread_cond_timedwait(&changed, &mutex, &deadline) == 0) continue;
    return count != delivered;
  };

  pthread_mutex_lock(&mutex);
  if (Ledger::current() != nullptr && are_late(std::chrono::milliseconds(50)))
    Ledger::current()->report_unacknowledged(call, delivered - count);
  if (are_late(std::chrono::seconds(2))) {
    warn(call, fmt::format("is waiting for events to be acknowledged\n"
                           "  {} were read, and {} passed to ibv_ack_cq_events or "
                           "ibv_ack_async_event",
                           delivered, count));
  }
  while (count != delivered) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
}

}  // namespace adverb::preload
