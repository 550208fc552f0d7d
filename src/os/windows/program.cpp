// This program, its environment, and the programs that it starts without watching over them.
#include "os/program.hpp"

#include "os/capabilities.hpp"
#include "os/cores.hpp"
#include "os/daemon.hpp"
#include "os/shared_library.hpp"
#include "os/windows/spawn.hpp"

namespace adverb::os {
namespace {

// `fill` takes a buffer and its size, and returns the length of the text, or 0.
template <typename Fill>
std::wstring system_text(Fill fill) {
  std::wstring text(UNICODE_STRING_MAX_CHARS + 1, 0);
  text.resize(fill(text.data(), static_cast<DWORD>(text.size())));
  return text;
}

std::filesystem::path program_of(HANDLE process) {
  return system_text([&](wchar_t* text, DWORD size) {
    return QueryFullProcessImageNameW(process, 0, text, &size) ? size : 0;
  });
}

}  // namespace

std::optional<std::string> environment_variable(const std::string& name) {
  const std::wstring key = widen(name);
  if (GetEnvironmentVariableW(key.c_str(), nullptr, 0) == 0) return std::nullopt;
  return narrow(system_text(
      [&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(key.c_str(), text, size); }));
}

void set_environment_variable(const std::string& name, const std::string& value) {
  check(SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str()),
        "setting an environment variable");
}

std::filesystem::path this_program() { return program_of(GetCurrentProcess()); }

std::string program_name(uint32_t process) {
  const KernelHandle opened(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, process));
  return opened ? program_of(opened.get()).filename().string() : "";
}

// A process cannot be replaced, so this one stays, and the two end together.
void become(std::span<const std::string> command) {
  catch_interrupts();
  const JobObject job;
  const Spawned child = job.start(command, own_streams());
  child.release();
  WaitForSingleObject(child.process.get(), INFINITE);
  std::exit(exit_code(child.process.get()));
}

// The library is linked into its program, so the search starts beside that.
std::optional<std::string> find_companion(const std::string& name) {
  const std::wstring folders = this_program().parent_path().wstring() + L";" +
                               widen(environment_variable("PATH").value_or(""));
  const std::wstring path = search_for(name, folders.c_str());
  return path.empty() ? std::nullopt : std::optional(narrow(path));
}

// A job that is not Adverb's may forbid leaving it.
void spawn_detached(std::span<const std::string> command) {
  const std::wstring folder = system_text(GetSystemDirectoryW);
  const auto start = [&](DWORD flags) {
    const Spawned child = spawn(command, std::nullopt, flags | DETACHED_PROCESS, folder.c_str());
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    if (GetProcessAffinityMask(child.process.get(), &allowed, &all))
      SetProcessAffinityMask(child.process.get(), all);
  };
  try {
    start(CREATE_BREAKAWAY_FROM_JOB);
  } catch (const CannotRun&) {
    start(0);
  }
}

// That limit is fixed.
size_t raise_handle_limit() { return size_t{1} << 24; }

void* find_function(const char* library, const char* name) {
  const HMODULE module =
      LoadLibraryExW(widen(library).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  return module != nullptr ? reinterpret_cast<void*>(GetProcAddress(module, name)) : nullptr;
}

// It writes into a copy of this program that never starts to run.
Capabilities Capabilities::probe() {
  const JobObject job;
  const Spawned child = job.start(std::array{this_program().string()}, std::nullopt);
  const uint64_t word = 0;
  void* const place = VirtualAllocEx(child.process.get(), nullptr, sizeof word,
                                     MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
  return {.copies_by_handle =
              WriteProcessMemory(child.process.get(), place, &word, sizeof word, nullptr) != 0,
          .cores = static_cast<uint32_t>(allowed_cores().size())};
}

}  // namespace adverb::os
