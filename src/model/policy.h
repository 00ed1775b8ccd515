#pragma once
// The gateway's priorities, allowances and dollar limits, and what is counted against those limits.

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "base/clock.h"

namespace tokenpace::inline model {

enum class Priority : std::uint8_t { interactive, standard, batch };  // the highest first

constexpr std::array<std::string_view, 3> names_of(Priority /*tag*/) {
  return {"interactive", "standard", "batch"};
}

// Of a target, or of a tenant.
struct Allowances {
  std::optional<std::int64_t> max_concurrency, rpm, tpm;
};

enum class SpendPeriod : std::uint8_t { day, month };  // in UTC

constexpr std::array<std::string_view, 2> names_of(SpendPeriod /*tag*/) { return {"day", "month"}; }

inline constexpr std::array spend_periods{SpendPeriod::day, SpendPeriod::month};

struct SpendLimits {
  std::optional<double> daily_usd, monthly_usd;

  [[nodiscard]] bool any() const { return daily_usd || monthly_usd; }
  [[nodiscard]] std::optional<double> of(SpendPeriod period) const {
    return period == SpendPeriod::day ? daily_usd : monthly_usd;
  }
};

using Day = std::chrono::sys_days;

constexpr std::chrono::days spend_is_kept{35};

inline Day day_of(WallTime at) { return std::chrono::floor<std::chrono::days>(at); }

// Its first day, and the first of the next.
inline std::pair<Day, Day> days_of(SpendPeriod period, WallTime at) {
  const Day day = day_of(at);
  if (period == SpendPeriod::day) return {day, day + std::chrono::days(1)};
  const std::chrono::year_month_day date(day);
  const std::chrono::year_month month = date.year() / date.month();
  return {month / 1, (month + std::chrono::months(1)) / 1};
}

// What one key has spent in one day through one gateway process, its writer. It only ever rises.
struct SpendCount {
  std::uint64_t tenant = 0, writer = 0;
  Day day;
  double usd = 0;
};

}  // namespace tokenpace::inline model
