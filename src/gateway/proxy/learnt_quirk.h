#pragma once

// Remembers a limitation that an upstream's error has shown, such as a path that it lacks.

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "base/clock.h"

namespace tokenpace::gateway {

// The error may have been transient or provoked, so it is believed briefly, and only for the tenant
// that got it. Any thread may call it.
class LearntQuirk {
 public:
  static constexpr Duration believed_for = 10s;

  void learn(std::uint64_t tenant, Instant at) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(until_, [&](const auto& each) { return at >= each.second; });
    latest_ = until_[tenant] = at + believed_for;
  }

  [[nodiscard]] bool holds_for(std::uint64_t tenant, Instant at) const {
    if (at >= latest_.load()) return false;
    const std::scoped_lock lock(mutex_);
    const auto found = until_.find(tenant);
    return found != until_.end() && at < found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Instant> until_;
  std::atomic<Instant> latest_ = Instant::min();
};

}  // namespace tokenpace::gateway
