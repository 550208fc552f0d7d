// A command and all its descendants, to be stopped and resumed as one. This is everything that
// gang scheduling asks of the system.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "os/handle.hpp"

namespace adverb::os {

using CoreSet = std::bitset<1024>;

// A process has at most one, and makes it before it has threads. However that process ends, nothing
// in the tree stays stopped. What spawn_detached() starts is never part of a tree.
class ProcessTree {
 public:
  enum class Event {
    kInterrupted,  // The tree has been asked to end, as by Ctrl-C, and must run to hear that.
    kPaused,       // Ctrl-Z. Answer with pause().
    kEnded,
  };

  // Runs command[0], a path, with this process's streams and environment.
  explicit ProcessTree(std::span<const std::string> command);
  ~ProcessTree();

  // Readable when take_event() may have something.
  const Handle& handle() const;
  std::optional<Event> take_event();

  // The cores open to those of its processes that have computed since the last call: none if the
  // tree only waits. Cheap enough to ask every few milliseconds.
  CoreSet busy_cores();

  // For the length of a turn, which the processes should notice as little as possible. Calling it
  // again catches any that slipped through.
  void stop();
  // For long, and with no exceptions.
  void suspend();
  void resume();
  // Stops this process, as its shell expects after kPaused. Returns after `fg` or `bg`.
  void pause();

  void ask_to_end();
  void kill();
  // After kEnded: the command's exit status. If a signal ended it, that now ends this process.
  int finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// If not, ProcessTree::ask_to_end() kills.
bool can_ask_to_end();

// Ends the pause() of another process.
void unpause(uint32_t process);

}  // namespace adverb::os
