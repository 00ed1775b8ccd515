#include "commands/watch/daily_spend.h"

#include <algorithm>
#include <cmath>

namespace tokenpace::watch {

namespace chrono = std::chrono;

void DailySpend::advance_to(WallTime now) {
  // A clock that is put back does not bring a fresh day.
  const std::int64_t present = chrono::floor<chrono::days>(now).time_since_epoch().count();
  if (present > day || present < day - 1) today_usd = 0;
  if (present != day - 1) day = present;
}

double DailySpend::left_usd() const {
  return daily_usd ? std::max(*daily_usd - today_usd, 0.0) : HUGE_VAL;
}

WallTime DailySpend::when_affordable(double usd, WallTime now) const {
  if (!daily_usd || usd == 0) return now;
  const WallTime midnight{chrono::days(day)};
  if (usd > left_usd()) return midnight + 24h;
  const double share_of_day =
      ((today_usd / *daily_usd) - open_at_midnight) / (1 - open_at_midnight);
  return std::max(now, midnight + chrono::ceil<WallTime::duration>(24h * share_of_day));
}

void DailySpend::settle(std::int64_t its_day, double set_aside_usd, double spent_usd) {
  if (its_day == day) today_usd = std::max(today_usd + spent_usd - set_aside_usd, 0.0);
}

}  // namespace tokenpace::watch
