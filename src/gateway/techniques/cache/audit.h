#pragma once

// Tracks spot checks of semantic hits, and pauses the semantic cache when too many are wrong. Any
// thread may call it.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>

#include "stats/miss_rate.h"

namespace tokenpace::gateway::cache {

class Audit {
 public:
  static constexpr std::size_t most_checks = 1'000;

  explicit Audit(double max_error) : max_error_(max_error) {}

  void add(bool wrong) {
    const std::scoped_lock lock(mutex_);
    if (latest_.size() == most_checks) latest_.pop_front();
    latest_.push_back(wrong);
    ++(wrong ? summary_.wrong : summary_.right);
    // A few checks cannot bound the error rate, so the cache is trusted until one fails.
    const auto errors = static_cast<double>(std::ranges::count(latest_, true));
    summary_.serving =
        errors == 0 || max_error_ >= 1 ||
        (max_error_ > 0 && stats::shows_rate_below({static_cast<double>(latest_.size()), errors},
                                                   {.allowed = max_error_}));
  }

  struct Summary {
    std::int64_t right = 0, wrong = 0;  // in all
    bool serving = true;
  };
  [[nodiscard]] Summary summary() {
    const std::scoped_lock lock(mutex_);
    return summary_;
  }

 private:
  double max_error_;
  std::mutex mutex_;
  std::deque<bool> latest_;
  Summary summary_;
};

}  // namespace tokenpace::gateway::cache
