#include "preload/cm/device_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "preload/cm/commands.hpp"
#include "preload/libc.hpp"
#include "preload/process.hpp"
#include "preload/sysfs/folder_handle.hpp"

namespace adverb::preload::cm {
namespace {

// Every write and close in the process consults this, perhaps in a signal handler or a vfork child,
// so it takes no lock. The inode guards against a number that dup2 or close_range has freed.
class ChannelInodes {
 public:
  bool has(int descriptor) const { return find(descriptor) != 0; }
  // The inode of the channel that has this number, or 0.
  uint32_t find(int descriptor) const {
    const std::atomic<uint32_t>* table = table_.load(std::memory_order_acquire);
    if (table == nullptr || descriptor < 0 || descriptor >= kDescriptors) return 0;
    const uint32_t inode = table[descriptor].load(std::memory_order_relaxed);
    return inode != 0 && inode == socket_inode(descriptor) ? inode : 0;
  }

  // These are called under the adapter's lock.
  bool add(int descriptor) {
    // Pages of the table that are never written take no memory.
    if (table_ == nullptr)
      table_ = static_cast<std::atomic<uint32_t>*>(calloc(kDescriptors, sizeof(uint32_t)));
    if (table_ == nullptr || descriptor >= kDescriptors) return false;
    table_.load()[descriptor] = socket_inode(descriptor);
    return true;
  }
  void remove(int descriptor) { table_.load()[descriptor] = 0; }

 private:
  static constexpr int kDescriptors = 1 << 20;

  static uint32_t socket_inode(int descriptor) {
    struct stat status {};
    syscall(SYS_fstat, descriptor, &status);
    return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
  }

  std::atomic<std::atomic<uint32_t>*> table_ = nullptr;
};

// It lasts as long as its process. A forked child leaves its parent's alone, and makes its own.
struct ProcessRegistry {
  adapter::Adapter& adapter;
  pid_t owner = getpid();
  Registry registry{adapter.broker(), adapter.port()};
};

constinit ChannelInodes channel_inodes;
constinit std::atomic<ProcessRegistry*> latest_registry = nullptr;

ProcessRegistry* own_registry() {
  ProcessRegistry* latest = latest_registry.load();
  return latest != nullptr && latest->owner == getpid() ? latest : nullptr;
}

// One channel, among those that have had the same number.
struct ChannelName {
  int descriptor;
  uint32_t inode;

  bool is_open() const { return channel_inodes.find(descriptor) == inode; }
};

// Calls use(registry, channel) under the lock. False if the channel is the parent process's, or
// has been closed.
template <typename Use>
bool with_channel(ChannelName name, Use use) {
  ProcessRegistry* process = own_registry();
  if (process == nullptr) return false;
  const std::lock_guard lock(process->adapter);
  Channel* channel = name.is_open() ? process->registry.channel(name.descriptor) : nullptr;
  if (channel != nullptr) use(process->registry, *channel);
  return channel != nullptr;
}

enum class Progress { kDone, kFailed, kMustWait };

// Not inlined, to keep guards and handlers out of the frame that blocks (see NoCancellation).
[[gnu::noinline]] Progress try_command(ChannelName name, std::span<const std::byte> command) {
  bool done = false;
  const int error = perform(call_behind(command), [&] {
    const bool ours = with_channel(name, [&](Registry& registry, Channel& channel) {
      done = execute(registry, channel, command);
    });
    if (!ours && name.is_open()) {
      device::refuse(std::errc::permission_denied,
                     "the event channel belongs to the parent process; after fork, create another");
    }
  });
  if (error != 0) return errno = error, Progress::kFailed;
  return done ? Progress::kDone : Progress::kMustWait;
}

ssize_t write_command(ChannelName name, std::span<const std::byte> command) {
  const bool blocks =
      asks_for_event(command) && (fcntl(name.descriptor, F_GETFL) & O_NONBLOCK) == 0;
  for (;;) {
    const Progress progress = try_command(name, command);
    if (progress == Progress::kDone) return static_cast<ssize_t>(command.size());
    if (progress == Progress::kFailed) return -1;
    if (!name.is_open()) break;
    if (await_event(name.descriptor) == 0) continue;
    if (errno == EINTR || name.is_open()) return -1;
  }
  // In the kernel a wait outlives the closing of its channel. Programs like rping count on that:
  // they leave a thread waiting, which ends the process if it is given an error.
  if (blocks) return pause();
  return errno = EBADF, -1;
}

[[gnu::noinline]] bool close_own_channel(ChannelName name) {
  if (own_registry() == nullptr) return false;
  bool closed = false;
  perform({"rdma_destroy_event_channel"}, [&] {
    closed = with_channel(name, [&](Registry& registry, Channel& channel) {
      channel_inodes.remove(name.descriptor);
      registry.close_channel(channel);
    });
  });
  return closed;
}

// Where the kernel has a connection manager too, librdmacm learns its device number by netlink and
// accepts no other.
dev_t kernel_device_number() {
  const os::Handle file(
      syscall(SYS_openat, AT_FDCWD, "/sys/class/misc/rdma_cm/dev", O_RDONLY | O_CLOEXEC));
  std::array<char, 32> text{};
  if (!file || syscall(SYS_read, file.native(), text.data(), text.size() - 1) < 0) return 0;
  char* colon = nullptr;
  const unsigned major_number = strtoul(text.data(), &colon, 10);
  return makedev(major_number, *colon == ':' ? strtoul(colon + 1, nullptr, 10) : 0);
}

}  // namespace

int open_channel(int flags) {
  int descriptor = -1;
  perform({"rdma_create_event_channel"}, [&] {
    adapter::Adapter& own = preload::adapter();
    const std::lock_guard lock(own);
    if (own_registry() == nullptr) latest_registry = new ProcessRegistry{own};
    Registry& registry = own_registry()->registry;
    Channel& channel = registry.open_channel(flags);
    if (!channel_inodes.add(channel.descriptor())) {
      registry.close_channel(channel);
      device::refuse(std::errc::too_many_files_open, "the process has too many descriptors open");
    }
    descriptor = channel.descriptor();
  });
  return descriptor;
}

}  // namespace adverb::preload::cm

using adverb::preload::cm::channel_inodes;

ADVERB_EXPORT ssize_t write(int descriptor, const void* bytes, size_t size) {
  const uint32_t inode = channel_inodes.find(descriptor);
  if (inode == 0) return ADVERB_NEXT(write)(descriptor, bytes, size);
  return adverb::preload::cm::write_command({descriptor, inode},
                                            {static_cast<const std::byte*>(bytes), size});
}

ADVERB_EXPORT int close(int descriptor) {
  const uint32_t inode = channel_inodes.find(descriptor);
  if (inode != 0 && adverb::preload::cm::close_own_channel({descriptor, inode})) return 0;
  return ADVERB_NEXT(close)(descriptor);
}

ADVERB_EXPORT int fstat(int descriptor, struct stat* status) noexcept {
  const int result = ADVERB_NEXT(fstat)(descriptor, status);
  if (result == 0 && channel_inodes.has(descriptor)) {
    status->st_mode = S_IFCHR | DEFFILEMODE;
    status->st_rdev = adverb::preload::cm::kernel_device_number();
  }
  if (result == 0) adverb::preload::sysfs::describe_folder_handle(descriptor, *status);
  return result;
}

// What programs built for glibc before 2.33 call.
ADVERB_EXPORT int __fxstat(int /*version*/, int descriptor, struct stat* status) {
  return fstat(descriptor, status);
}

ADVERB_EXPORT_ALIAS(fstat64, fstat);
ADVERB_EXPORT_ALIAS(__fxstat64, __fxstat);
