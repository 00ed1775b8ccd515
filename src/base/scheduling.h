#pragma once

// Scheduling hints for the calling thread. None needs privilege, and only Linux honours them.

namespace tokenpace::inline base {

// For a thread that measures time: its timers are not coalesced, and it does not wait for another
// thread's time slice to end.
void wake_promptly();

// For a thread whose work can wait a few milliseconds.
void give_way();

}  // namespace tokenpace::inline base
