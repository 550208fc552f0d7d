#include "os/windows/pipe.hpp"

#include "os/windows/user.hpp"

namespace adverb::os {

Operation::~Operation() {
  if (result() != ERROR_IO_PENDING) return;
  CancelIoEx(file_, &overlapped_);
  WaitForSingleObject(event_.get(), INFINITE);
}

// Windows stores the status before it sets the event, and only then may both be used again.
DWORD Operation::result() {
  if (result_ == ERROR_IO_PENDING && is_signalled(event_.get())) {
    result_ = GetOverlappedResult(file_, &overlapped_, &bytes_, TRUE) ? 0 : GetLastError();
  }
  return result_;
}

Pipe::Pipe(KernelHandle pipe, size_t most_per_read)
    : Object(std::move(pipe)), incoming_(most_per_read) {
  start_reading();
}

void Pipe::start_reading() {
  consumed_ = 0;
  reading_.start([this](OVERLAPPED* overlapped) {
    return ReadFile(kernel(), incoming_.data(), incoming_.size(), nullptr, overlapped);
  });
}

// A read is cancelled when the thread that began it ends, and a write of no bytes can end one.
std::optional<std::span<const std::byte>> Pipe::peek() {
  for (;; start_reading()) {
    const DWORD result = reading_.result();
    if (result == ERROR_IO_PENDING) return std::span<const std::byte>();
    if (result != ERROR_SUCCESS && result != ERROR_OPERATION_ABORTED) return std::nullopt;
    if (result == ERROR_SUCCESS && reading_.bytes() != 0)
      return std::span(incoming_).first(reading_.bytes()).subspan(consumed_);
  }
}

void Pipe::consume(size_t count) {
  consumed_ += count;
  if (count != 0 && consumed_ == reading_.bytes()) start_reading();
}

// A write is cancelled likewise. Nothing may follow the gap that it leaves.
bool Pipe::write(std::vector<std::byte> bytes) {
  if (writing_.result() != ERROR_SUCCESS) return false;
  outgoing_ = std::move(bytes);
  writing_.start([this](OVERLAPPED* overlapped) {
    return WriteFile(kernel(), outgoing_.data(), outgoing_.size(), nullptr, overlapped);
  });
  const DWORD result = writing_.result();
  return result == ERROR_SUCCESS || result == ERROR_IO_PENDING;
}

KernelHandle create_pipe(const std::wstring& name, DWORD open_mode, DWORD pipe_mode) {
  return adopt(CreateNamedPipeW(name.c_str(), open_mode | FILE_FLAG_OVERLAPPED,
                                pipe_mode | PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
                                kPipeBytes, kPipeBytes, 0, only_this_user()));
}

std::wstring pipe_name(std::string_view name) { return object_name(LR"(\\.\pipe\)", name); }

}  // namespace adverb::os
