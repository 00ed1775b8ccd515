#pragma once

// Each is a request about the calling thread. None needs privilege, and only Linux grants them.
namespace tokenpace::inline base {

// For a thread that keeps time: its timers are not coalesced, and it does not wait for another
// thread's turn to end.
void wake_promptly();

// For a thread whose work can wait a few milliseconds.
void give_way();

}  // namespace tokenpace::inline base
