#pragma once
// The daily cap on what a watch spends.
#include <optional>

#include "base/clock.h"

namespace tokenpace::watch {

// What a watch has spent, under a cap for each UTC day. The cap opens up as the day goes on, so one
// that is too small thins the probes and does not leave the evening unwatched.
struct DailySpend {
  static constexpr double open_at_midnight = 0.1;

  std::optional<double> daily_usd;
  std::int64_t day = 0;
  double today_usd = 0;  // with whatever is set aside for probes that have not ended

  void advance_to(WallTime now);
  [[nodiscard]] double left_usd() const;
  // When that much more may be spent: `now`, later today, or the next midnight.
  [[nodiscard]] WallTime when_affordable(double usd, WallTime now) const;
  // In place of what was set aside on `its_day`.
  void settle(std::int64_t its_day, double set_aside_usd, double spent_usd);
};

}  // namespace tokenpace::watch
