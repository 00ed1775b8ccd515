#pragma once

// What a route's checks may spend in a day (UTC), and how many may be open. Any thread may call it.

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "base/clock.h"

namespace tokenpace::gateway::verify {

class DailyCap {
 public:
  static constexpr int most_open = 16;
  enum class Answer : std::uint8_t { granted, refused, first_refusal_today };

  // A reference may reason at length, so it holds no less than the dearest call of the day has
  // cost.
  std::pair<Answer, double> reserve(double usd, double limit_usd, WallTime at) {
    const std::scoped_lock lock(mutex_);
    if (const auto day = std::chrono::floor<std::chrono::days>(at); day > day_) {
      day_ = day;
      spent_usd_ = dearest_usd_ = 0;
      told_ = false;
    }
    if (open_ >= (usd > 0 && dearest_usd_ == 0 ? 1 : most_open)) return {Answer::refused, 0};
    usd = std::max(usd, dearest_usd_);
    if (spent_usd_ + reserved_usd_ + usd > limit_usd)
      return {std::exchange(told_, true) ? Answer::refused : Answer::first_refusal_today, 0};
    ++open_;
    reserved_usd_ += usd;
    return {Answer::granted, usd};
  }

  void settle(double reserved_usd, double spent_usd) {
    const std::scoped_lock lock(mutex_);
    reserved_usd_ = --open_ > 0 ? reserved_usd_ - reserved_usd : 0;
    spent_usd_ += spent_usd;
    dearest_usd_ = std::max(dearest_usd_, spent_usd);
  }

 private:
  std::mutex mutex_;
  std::chrono::sys_days day_;
  double spent_usd_ = 0, reserved_usd_ = 0, dearest_usd_ = 0;
  int open_ = 0;
  bool told_ = false;
};

}  // namespace tokenpace::gateway::verify
