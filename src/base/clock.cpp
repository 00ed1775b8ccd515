#include "base/clock.h"

#include <algorithm>
#include <cmath>

namespace tokenpace::inline base {

namespace chrono = std::chrono;

WallTime wall_now() { return chrono::floor<chrono::microseconds>(chrono::system_clock::now()); }

double to_ms(Duration duration) {
  return static_cast<double>(chrono::round<chrono::microseconds>(duration).count()) / 1e3;
}

Duration from_ms(double ms) { return Duration{std::llround(ms * 1e6)}; }

std::string format_time(WallTime time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time - day};
  std::string text = "0000-00-00T00:00:00.000000Z";
  const auto put = [&](std::size_t last, std::int64_t value) {
    for (std::size_t at = last + 1; value > 0 && at > 0; value /= 10)
      text[--at] = static_cast<char>('0' + (value % 10));
  };
  put(3, int{date.year()});
  put(6, unsigned{date.month()});
  put(9, unsigned{date.day()});
  put(12, clock.hours().count());
  put(15, clock.minutes().count());
  put(18, clock.seconds().count());
  put(25, clock.subseconds().count());
  return text;
}

std::string format_minute(WallTime time) {
  return format_time(time).substr(0, 16).replace(10, 1, " ");
}

std::optional<WallTime> parse_time(std::string_view text) {
  constexpr std::string_view shape = "0000-00-00T00:00:00.000000Z";
  const auto fits = [](char c, char slot) {
    return slot == '0' ? c >= '0' && c <= '9' : c == slot;
  };
  if (!std::ranges::equal(text, shape, fits)) return std::nullopt;
  const auto number = [&](std::size_t at, std::size_t digits) {
    int value = 0;
    for (const char digit : text.substr(at, digits)) value = (value * 10) + (digit - '0');
    return value;
  };
  const auto date = chrono::year{number(0, 4)} / number(5, 2) / number(8, 2);
  if (!date.ok() || number(11, 2) > 23 || number(14, 2) > 59 || number(17, 2) > 59)
    return std::nullopt;
  return chrono::sys_days{date} + chrono::hours{number(11, 2)} + chrono::minutes{number(14, 2)} +
         chrono::seconds{number(17, 2)} + chrono::microseconds{number(20, 6)};
}

Arrival StampConverter::convert(Duration stamp, Duration offset, Instant earliest,
                                Instant read_at) {
  constexpr Duration smallest_step = 100us;
  // A packet is stamped in the driver, a little before it shows on the socket.
  constexpr Duration delivery_allowance = 50ms;
  if (offset_ && chrono::abs(offset - *offset_) > smallest_step) offset_before_step_ = offset_;
  offset_ = offset;

  for (const auto& candidate : {offset_, offset_before_step_}) {
    if (!candidate) continue;
    const Instant at{stamp - *candidate};
    if (at >= earliest - delivery_allowance && at <= read_at + smallest_step) {
      return {.at = std::min(at, read_at), .earliest = std::min(at, earliest)};
    }
  }
  return {.at = read_at, .earliest = earliest, .stamped = false};
}

}  // namespace tokenpace::inline base
