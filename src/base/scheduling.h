#pragma once

// Scheduling hints for the calling thread. None needs privilege, and only Linux honours them.

#include <optional>

#include "base/clock.h"

namespace tokenpace::inline base {

// For a thread that measures time: its timers are not coalesced, and it does not wait for another
// thread's time slice to end.
void wake_promptly();

// For a thread whose work can wait a few milliseconds.
void give_way();

// For how long in all it has been ready to run, and had no core. Nothing where that is not counted.
std::optional<Duration> run_delay();

}  // namespace tokenpace::inline base
