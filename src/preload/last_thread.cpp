#include "preload/last_thread.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "os/thread.hpp"

namespace adverb::preload {
namespace {

constexpr auto kLookInterval = std::chrono::milliseconds(100);

// Once the main thread has ended, the link to the program is gone, but the thread is still listed
// beside the service thread and this one. Neither look takes a descriptor from the program.
bool has_only_our_threads() {
  constexpr nlink_t kOwnLinks = 2;
  constexpr nlink_t kThreads = 3;
  char letter = 0;
  struct stat tasks {};
  return readlink("/proc/self/exe", &letter, 1) < 0 && errno == ENOENT &&
         stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink <= kOwnLinks + kThreads;
}

// A thread of its own calls exit, since the program's handlers may need the service thread.
void start_watching(void* process) noexcept try {
  if (reinterpret_cast<intptr_t>(process) != getpid()) return;  // A fork has copied the key.
  sigset_t signals;
  pthread_sigmask(SIG_SETMASK, nullptr, &signals);
  os::start_background_thread("adverb-exit", [signals] {
    do {
      os::sleep_for(kLookInterval);
    } while (!has_only_our_threads());
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    std::exit(0);
  }).detach();
} catch (const std::exception&) {
  // There is no room for a thread.
}

}  // namespace

// A key's destructor runs however a thread ends, the main one included, unless it calls exit.
void exit_after_last_thread() {
  pthread_key_t key = 0;
  if (pthread_key_create(&key, start_watching) == 0)
    pthread_setspecific(key, reinterpret_cast<void*>(intptr_t{getpid()}));
}

}  // namespace adverb::preload
