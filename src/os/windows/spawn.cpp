#include "os/windows/spawn.hpp"

#include <algorithm>

#include "os/program.hpp"

namespace adverb::os {
namespace {

// Backslashes count only before a quote, where they are doubled.
std::string quoted_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n\v\"") == std::string::npos) return word;
  std::string quoted = "\"";
  size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') quoted.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    quoted += letter;
  }
  return quoted.append(backslashes, '\\') + '"';
}

// Windows would hand a batch file to cmd, which takes parts of its arguments for commands. So only
// what is an executable is run. The name decides first, since GetBinaryType fails on some network
// shares and on the Store's aliases.
std::wstring find_program(const std::string& name) {
  std::wstring path = search_for(name);
  if (path.empty()) path = search_for(name + ".exe");  // It adds that only to a name with no dot.
  if (path.empty()) throw CannotRun(ENOENT, name);
  DWORD kind = 0;
  const bool is_exe = _wcsicmp(std::filesystem::path(path).extension().c_str(), L".exe") == 0;
  if (!is_exe && !GetBinaryTypeW(path.c_str(), &kind))
    throw CannotRun(ENOEXEC, name + " (a batch file needs `cmd /c call` before it)");
  return path;
}

// The streams as handles that a child can inherit, and the attribute that keeps all others from it.
class Inheritance {
 public:
  Inheritance(const Streams& streams, HANDLE job, STARTUPINFOEXW& startup) : job_(job) {
    STARTUPINFOW& basic = startup.StartupInfo;
    const std::array places{&basic.hStdInput, &basic.hStdOutput, &basic.hStdError};
    for (size_t i = 0; i < streams.size(); ++i) {
      if (streams[i] == INVALID_HANDLE_VALUE ||
          !DuplicateHandle(GetCurrentProcess(), streams[i], GetCurrentProcess(), places[i], 0, TRUE,
                           DUPLICATE_SAME_ACCESS)) {
        continue;
      }
      copies_[i].reset(*places[i]);
      listed_.push_back(*places[i]);
    }

    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
    attributes_.resize(size);
    startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes_.data());
    const auto add = [&](DWORD_PTR attribute, HANDLE* handles, size_t count) {
      return count == 0 || UpdateProcThreadAttribute(startup.lpAttributeList, 0, attribute, handles,
                                                     count * sizeof(HANDLE), nullptr, nullptr);
    };
    check(InitializeProcThreadAttributeList(startup.lpAttributeList, 2, 0, &size) &&
              add(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, listed_.data(), listed_.size()) &&
              add(PROC_THREAD_ATTRIBUTE_JOB_LIST, &job_, job_ != nullptr ? 1 : 0),
          "preparing to start a program");
    if (!listed_.empty()) basic.dwFlags |= STARTF_USESTDHANDLES;
  }
  ~Inheritance() {
    DeleteProcThreadAttributeList(
        reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes_.data()));
  }

 private:
  HANDLE job_;
  std::array<KernelHandle, 3> copies_;
  std::vector<HANDLE> listed_;
  std::vector<std::byte> attributes_;
};

// A program that has the library linked into it looks there for the broker.
void add_own_folder_to_path() {
  const std::string path = environment_variable("PATH").value_or("");
  const std::string ending = ";" + this_program().parent_path().string();
  if (!path.ends_with(ending)) set_environment_variable("PATH", path + ending);
}

HANDLE interrupt_event = nullptr;

BOOL WINAPI note_interrupt(DWORD kind) {
  return (kind == CTRL_C_EVENT || kind == CTRL_BREAK_EVENT) && SetEvent(interrupt_event);
}

}  // namespace

std::wstring search_for(const std::string& name, const wchar_t* folders) {
  std::wstring path(UNICODE_STRING_MAX_CHARS + 1, 0);
  path.resize(
      SearchPathW(folders, widen(name).c_str(), L".exe", path.size(), path.data(), nullptr));
  return path;
}

std::string command_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + quoted_word(word);
  return line;
}

Streams own_streams() {
  return {GetStdHandle(STD_INPUT_HANDLE), GetStdHandle(STD_OUTPUT_HANDLE),
          GetStdHandle(STD_ERROR_HANDLE)};
}

Spawned spawn(std::span<const std::string> command, std::optional<Streams> streams, DWORD flags,
              const wchar_t* folder, HANDLE job) {
  const std::wstring program = find_program(command[0]);
  std::wstring line = widen(command_line(command));
  STARTUPINFOEXW startup{{sizeof startup}};
  const Inheritance inheritance(streams.value_or(Streams{}), job, startup);
  const bool inherits = (startup.StartupInfo.dwFlags & STARTF_USESTDHANDLES) != 0;

  PROCESS_INFORMATION started{};
  if (!CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, inherits,
                      flags | EXTENDED_STARTUPINFO_PRESENT, nullptr, folder, &startup.StartupInfo,
                      &started)) {
    const DWORD cause = GetLastError();
    if (cause == ERROR_ACCESS_DENIED) throw CannotRun(EACCES, command[0]);
    if (cause == ERROR_BAD_EXE_FORMAT) throw CannotRun(ENOEXEC, command[0]);
    fail("cannot run " + command[0], cause);
  }
  return {started.dwProcessId, KernelHandle(started.hProcess), KernelHandle(started.hThread)};
}

int exit_code(HANDLE process) {
  DWORD code = 1;
  GetExitCodeProcess(process, &code);
  return static_cast<int>(code);
}

// A process that crashes, or lacks a DLL, must end at once, and not wait behind a dialog.
JobObject::JobObject() : job_(own(CreateJobObjectW(nullptr, nullptr), "making a job object")) {
  SetErrorMode(GetErrorMode() | SEM_FAILCRITICALERRORS);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                            JOB_OBJECT_LIMIT_BREAKAWAY_OK |
                                            JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  check(SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits,
                                sizeof limits),
        "making a job object");
}

Spawned JobObject::start(std::span<const std::string> command, std::optional<Streams> streams,
                         DWORD flags) const {
  add_own_folder_to_path();
  if (GetConsoleCP() == 0) flags |= CREATE_NO_WINDOW;  // It would open a console of its own.
  Spawned child = spawn(command, streams, flags | CREATE_SUSPENDED, nullptr, job_.get());
  // The child was not there to hear a Ctrl-C that came before it.
  if (interrupt_event != nullptr && is_signalled(interrupt_event)) {
    TerminateProcess(child.process.get(), STATUS_CONTROL_C_EXIT);
  }
  return child;
}

// The list starts with two counts, which take the room of one entry.
std::vector<DWORD> JobObject::members() const {
  for (std::vector<ULONG_PTR> buffer(64);; buffer.resize(2 * buffer.size())) {
    if (QueryInformationJobObject(job_.get(), JobObjectBasicProcessIdList, buffer.data(),
                                  buffer.size() * sizeof buffer[0], nullptr)) {
      return {&buffer[1], &buffer[1] + (buffer[0] >> 32)};
    }
    if (GetLastError() != ERROR_MORE_DATA) return {};
  }
}

Handle catch_interrupts() {
  static const Handle* const event = [] {
    auto* const made = new Handle(make_handle(make_event()));
    interrupt_event = kernel_of(*made);
    SetConsoleCtrlHandler(note_interrupt, TRUE);
    return made;
  }();
  return event->duplicate();
}

bool take_interrupt(const Handle& interrupts) {
  return is_signalled(kernel_of(interrupts)) && ResetEvent(kernel_of(interrupts));
}

}  // namespace adverb::os
