#pragma once

// Runs a function again and again, on a thread of its own.

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/clock.h"

namespace tokenpace::inline base {

// It waits `interval` before each run. As it is destroyed, it runs once more with a stop requested.
inline std::jthread periodic_task(Duration interval,
                                  std::function<void(const std::stop_token&)> work) {
  return std::jthread([interval, work = std::move(work)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any woken;
    std::unique_lock lock(mutex);
    for (bool last = false; !last; work(stop)) {
      woken.wait_for(lock, stop, interval, [] { return false; });
      last = stop.stop_requested();
    }
  });
}

}  // namespace tokenpace::inline base
