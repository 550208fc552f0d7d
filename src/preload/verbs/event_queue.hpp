// The queue behind a completion channel or a context's async_fd. Its descriptor counts the events
// in it, so poll, epoll, O_NONBLOCK and EINTR all behave as with the kernel's.
#pragma once

#include <infiniband/verbs.h>

#include <memory>

#include "os/handle.hpp"
#include "preload/process.hpp"
#include "preload/verb.hpp"

namespace adverb::preload {

class EventQueue;

// One kind of event of one object. It is its own place in the queue, so raising it allocates
// nothing. Used under the adapter's lock.
class EventSource {
 public:
  // With a null `queue`, events go nowhere.
  EventSource(EventQueue* queue, const ibv_async_event& event) : queue_(queue), event_(event) {}
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  ~EventSource() { withdraw(); }

  ibv_event_type type() const { return event_.event_type; }
  void raise();
  // Takes back the events that the program has not read.
  void withdraw();
  // How many it has read.
  uint32_t delivered() const { return delivered_; }

 private:
  friend class EventQueue;

  void link_last();
  void unlink();

  EventQueue* queue_;
  ibv_async_event event_;
  EventSource* previous_ = this;
  EventSource* next_ = this;
  uint32_t pending_ = 0;
  uint32_t delivered_ = 0;
};

// Shared with the threads that wait on it: as in the kernel, they sleep on if its owner is
// destroyed.
class EventQueue : public std::enable_shared_from_this<EventQueue> {
 public:
  explicit EventQueue(const Tenure& tenure);

  int descriptor() const { return count_.native(); }
  // Called without the lock. Blocks unless the descriptor has O_NONBLOCK. Returns 0, or -1 with
  // errno set. A cancellation point.
  int wait(const char* verb, ibv_async_event& event);

 private:
  friend class EventSource;

  void hold() noexcept;
  static void let_go() noexcept;
  bool take(ibv_async_event& event) noexcept;

  const Tenure& tenure_;
  os::Handle count_;
  EventSource ends_{nullptr, {}};
};

// libibverbs keeps the count of acknowledged events in an object's public structure.
struct Acknowledgements {
  pthread_mutex_t& mutex;
  pthread_cond_t& changed;
  uint32_t& count;

  void add(uint32_t events) const;
  // Waits, as libibverbs does before it frees an object, for as long as it takes.
  void await(uint32_t delivered, const Call& call) const;
};

}  // namespace adverb::preload
