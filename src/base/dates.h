#pragma once

// Parses dates in the many formats that users' files have.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::inline base {

// How to read 01/02/2024.
enum class DateOrder : std::uint8_t { day_first, month_first };

struct Moment {
  WallTime time;                // in UTC where the text names no zone
  bool order_mattered = false;  // the text has the day and month in digits, before the year
};

// Accepts 2024-05-12T00:00:00.001+02:00, 2024/5/12 0:00:01,5, 12.05.2024 00:00, 5/12/24 1:00:00 PM
// and HTTP's Sun, 12 May 2024 00:00:00 GMT.
std::optional<Moment> parse_date(std::string_view text, DateOrder order);

// A date, or a time before `at` such as 7d. A date with no zone is in UTC, unless there is an
// offset. Throws an Error that starts with `name`.
WallTime parse_moment(const std::string& name, const std::string& text, WallTime at,
                      const std::function<Duration(WallTime)>& utc_offset = {});

}  // namespace tokenpace::inline base
