#include <algorithm>

#include "os/timer.hpp"
#include "os/windows/wait_set.hpp"

namespace adverb::os {
namespace {

// One wait takes 64 handles. Any beyond those are looked at this often.
constexpr auto kOverflowInterval = std::chrono::milliseconds(1);

// The index of the first that is signalled, or their number.
size_t first_signalled(std::span<const HANDLE> signals, DWORD timeout) {
  for (size_t start = 0; start < signals.size(); start += MAXIMUM_WAIT_OBJECTS) {
    const DWORD count = std::min<size_t>(signals.size() - start, MAXIMUM_WAIT_OBJECTS);
    const DWORD index =
        WaitForMultipleObjects(count, &signals[start], FALSE, start == 0 ? timeout : 0);
    if (index < count) return start + index;
  }
  return signals.size();
}

}  // namespace

struct WaitSet::Source {
  HANDLE signal;
  std::shared_ptr<Object> object;      // Keeps the signal open while it is waited for.
  std::optional<Poller::Token> token;  // With none, it only ends the wait.
  bool is_for_writing = false;
};

// Its own event tells a waiter that the members have changed.
WaitSet::WaitSet() : Object(own(CreateEventW(nullptr, FALSE, FALSE, nullptr), "making a poller")) {}

void WaitSet::put(const Handle& handle, Poller::Token token, Poller::Interest interest) {
  const std::lock_guard held(mutex_);
  members_[handle.native()] = {object_of(handle), token, interest};
  SetEvent(kernel());
}

void WaitSet::remove(const Handle& handle) {
  const std::lock_guard held(mutex_);
  members_.erase(handle.native());
  SetEvent(kernel());
}

void WaitSet::gather(std::vector<Source>& sources, std::optional<Poller::Token> outer_token) {
  const std::lock_guard held(mutex_);
  std::erase_if(members_, [](const auto& entry) { return entry.second.object.expired(); });
  for (const auto& [native, member] : members_) {
    const std::shared_ptr<Object> object = member.object.lock();
    const Poller::Token token = outer_token.value_or(member.token);
    if (!object || member.interest == Poller::Interest::kNone) continue;
    if (auto* const inner = dynamic_cast<WaitSet*>(object.get())) {
      sources.push_back({inner->kernel(), object});
      inner->gather(sources, token);
      continue;
    }
    sources.push_back({object->read_signal(), object, token});
    if (member.interest == Poller::Interest::kReadOrWrite)
      sources.push_back({object->write_signal(), object, token, true});
  }
}

size_t WaitSet::wait(Poller::Deadline deadline, std::span<Poller::Token> ready) {
  for (size_t count = 0;;) {
    std::vector<Source> sources{{kernel()}};
    gather(sources, std::nullopt);

    const Poller::Deadline now = Poller::Deadline::clock::now();
    const bool overflows = sources.size() >= MAXIMUM_WAIT_OBJECTS;
    const Poller::Deadline wake =
        overflows ? std::min(deadline, now + kOverflowInterval) : deadline;
    if (wake > now && wake != Poller::Deadline::max()) {
      set_timer(timer_.get(), wake - now);
      sources.insert(sources.begin(), Source{timer_.get()});
    }
    std::vector<HANDLE> signals(sources.size());
    std::ranges::transform(sources, signals.begin(), &Source::signal);

    size_t index = first_signalled(signals, wake > now ? INFINITE : 0);
    while (index < sources.size() && count < ready.size()) {
      const Source& source = sources[index++];
      if (source.token && !std::ranges::count(ready.first(count), *source.token) &&
          (source.is_for_writing || source.object->is_readable())) {
        ready[count++] = *source.token;
      }
      index += first_signalled(std::span(signals).subspan(index), 0);
    }
    if (count != 0 || Poller::Deadline::clock::now() >= deadline) return count;
  }
}

Poller::Poller() : handle_(make_handle(std::make_shared<WaitSet>())) {}

void Poller::add(const Handle& handle, Token token, Interest interest) {
  as<WaitSet>(handle_).put(handle, token, interest);
}

void Poller::change(const Handle& handle, Token token, Interest interest) {
  add(handle, token, interest);
}

void Poller::remove(const Handle& handle) noexcept { as<WaitSet>(handle_).remove(handle); }

std::span<const Poller::Token> Poller::wait(Deadline deadline) noexcept {
  return std::span(ready_).first(as<WaitSet>(handle_).wait(deadline, ready_));
}

Timer::Timer() : handle_(make_handle(make_timer())) {}

// Cancelling a timer would leave it signalled.
void Timer::set(Deadline deadline) noexcept {
  const Deadline now = Deadline::clock::now();
  constexpr auto kNever = std::chrono::years(100);
  set_timer(kernel_of(handle_),
            std::min<Deadline::duration>(std::max(deadline, now) - now, kNever));
}

}  // namespace adverb::os
