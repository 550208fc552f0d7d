// The C library calls exit(0) when a process's last thread ends, but it counts the service thread
// too. So this library makes that call, once none of the program's threads is left.
#pragma once

namespace adverb::preload {

// Once for each adapter. It costs nothing for as long as the main thread lives.
void exit_after_last_thread();

}  // namespace adverb::preload
