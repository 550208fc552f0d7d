#include "preload/process.hpp"

#include <pthread.h>

#include <mutex>

#include "preload/last_thread.hpp"
#include "preload/verbs/context.hpp"

namespace adverb::preload {
namespace {

// Held while an adapter is made, and across a fork. Taken before the adapter's lock.
constinit std::mutex succession;
// Never freed: other threads may be in a verb while the process exits.
constinit std::atomic<Tenure*> tenure_in_force{nullptr};

void before_fork() {
  succession.lock();
  if (const Tenure* tenure = tenure_in_force) tenure->adapter->lock();
}

void after_fork_in_parent() {
  if (const Tenure* tenure = tenure_in_force) tenure->adapter->unlock();
  succession.unlock();
}

void after_fork_in_child() {
  Ledger::abandon();
  if (Tenure* tenure = tenure_in_force.exchange(nullptr))
    std::exchange(tenure->adapter, nullptr)->abandon();
  succession.unlock();
}

[[gnu::destructor]] void at_exit() {
  if (const Tenure* tenure = tenure_in_force) tenure->adapter->finish();
}

Tenure* begin_tenure() {
  auto* made = new adapter::Adapter;
  auto* tenure = new Tenure{made, made->port(), made->device().is_basic()};
  const std::lock_guard lock(*made);
  made->on_port_change([tenure](adapter::Port::Changes changes) {
    for (Context* context : tenure->contexts) context->report(changes);
  });
  if (made->inspector().checker() != nullptr) Ledger::open(*made);
  exit_after_last_thread();
  return tenure;
}

}  // namespace

Tenure& current_tenure() {
  if (Tenure* tenure = tenure_in_force) return *tenure;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); });
  const std::lock_guard lock(succession);
  if (tenure_in_force == nullptr) tenure_in_force = begin_tenure();
  return *tenure_in_force;
}

adapter::Port current_port() {
  const Tenure* tenure = tenure_in_force;
  if (tenure == nullptr) return adapter::Port(adapter::Settings::from_environment().netdev);
  const std::lock_guard lock(*tenure->adapter);
  return tenure->port;
}

}  // namespace adverb::preload
