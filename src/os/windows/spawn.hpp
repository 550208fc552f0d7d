// Starting a program, and the job objects that hold a program's descendants.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "os/windows/object.hpp"

namespace adverb::os {

// Looks in a list of folders like the PATH, or else where Windows would. Empty if it is not found.
std::wstring search_for(const std::string& name, const wchar_t* folders = nullptr);

// Quoted so that the C runtime splits it into the same words.
std::string command_line(std::span<const std::string> words);

// Standard input, output and error.
using Streams = std::array<HANDLE, 3>;
Streams own_streams();

struct Spawned {
  DWORD id;
  KernelHandle process;
  KernelHandle thread;

  void release() const { ResumeThread(thread.get()); }
};
// It inherits `streams` and no other handle. Throws CannotRun.
Spawned spawn(std::span<const std::string> command, std::optional<Streams> streams, DWORD flags = 0,
              const wchar_t* folder = nullptr, HANDLE job = nullptr);
int exit_code(HANDLE process);

// Its processes end when it is closed, however this process ends. A broker may leave it.
class JobObject {
 public:
  JobObject();

  // As spawn(). The child is a member from its first moment, and is suspended until release(), so
  // that it can be bound to cores first.
  Spawned start(std::span<const std::string> command, std::optional<Streams> streams,
                DWORD flags = 0) const;
  std::vector<DWORD> members() const;
  void end(UINT code) const { TerminateJobObject(job_.get(), code); }

 private:
  KernelHandle job_;
};

// From now on Ctrl-C and Ctrl-Break set this event, and do not end this process. The console sends
// them to the children too.
Handle catch_interrupts();
// Whether there has been one since the last call.
bool take_interrupt(const Handle& interrupts);

}  // namespace adverb::os
