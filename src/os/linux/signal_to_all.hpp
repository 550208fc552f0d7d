// A signal that is sent to every process of a tree bears a mark. Adverb's own processes in that
// tree then do not pass it on, just as they do not pass on the terminal's.
#pragma once

#include <csignal>

namespace adverb::os {

inline constexpr int kSentToAll = 0x61647662;

inline void signal_one_of_all(pid_t process, int number) {
  sigqueue(process, number, {.sival_int = kSentToAll});
}

inline bool was_sent_to_all(int code, int value) { return code == SI_QUEUE && value == kSentToAll; }

// Call this after starting a child, with these signals blocked. The terminal may have sent them
// before the child was there to hear.
inline void repeat_pending_keys(pid_t child) {
  sigset_t pending;
  sigpending(&pending);
  for (const int number : {SIGINT, SIGQUIT}) {
    if (sigismember(&pending, number) != 0) kill(child, number);
  }
}

}  // namespace adverb::os
