#include "base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenpace::inline base {
namespace {

struct Quantity {
  std::optional<double> number;
  std::string unit;
};

Quantity split_quantity(std::string_view text) {
  text = trim(text);
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  return {.number = parse_decimal(text.substr(0, end)), .unit = lower(trim(text.substr(end)))};
}

}  // namespace

std::optional<double> parse_decimal(std::string_view text) {
  const auto digits = std::ranges::count_if(text, is_digit);
  if (digits > 30 || digits + std::ranges::count(text, '.') != std::ssize(text)) return {};
  return parse_as<double>(text);
}

Duration parse_duration(std::string_view name, std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 9> ms_per_unit{{{"us", 1e-3},
                                                                            {"µs", 1e-3},
                                                                            {"ms", 1},
                                                                            {"s", 1e3},
                                                                            {"sec", 1e3},
                                                                            {"m", 6e4},
                                                                            {"min", 6e4},
                                                                            {"h", 3.6e6},
                                                                            {"d", 8.64e7}}};
  constexpr Duration longest = 365 * 24h;
  const Quantity quantity = split_quantity(text);
  if (quantity.number == 0 && quantity.unit.empty()) return {};
  if (quantity.number && quantity.unit.empty()) {
    throw Error(fmt::format("{} \"{}\" has no unit.", name, text),
                fmt::format("Write {0}ms for milliseconds or {0}s for seconds.", trim(text)));
  }
  for (const auto& [unit, ms] : ms_per_unit) {
    if (!quantity.number || quantity.unit != unit) continue;
    if (*quantity.number * ms <= to_ms(longest)) return from_ms(*quantity.number * ms);
    throw Error(fmt::format("{} \"{}\" is too long.", name, text), "The limit is 365d.");
  }
  throw Error(fmt::format("{} \"{}\" is not a time.", name, text),
              "Write a number and one of us, ms, s, m, h or d, such as 300ms or 1.5s.");
}

std::int64_t parse_count(std::string_view name, std::string_view text, std::int64_t least,
                         std::int64_t most) {
  const Quantity quantity = split_quantity(text);
  double value = quantity.number.value_or(-1);
  if (quantity.unit == "k") {
    value *= 1e3;
  } else if (quantity.unit == "m") {
    value *= 1e6;
  } else if (!quantity.unit.empty()) {
    value = -1;
  }
  if (std::abs(value - std::round(value)) > 1e-6 || value < static_cast<double>(least) ||
      value > static_cast<double>(most)) {
    throw Error(fmt::format("{} \"{}\" is not a whole number from {} to {}.", name, text,
                            format_count(least), format_count(most)),
                "Write one number in that range, in plain digits or with k for thousands.");
  }
  return std::llround(value);
}

double parse_number(std::string_view name, std::string_view text, double most) {
  const auto value = parse_decimal(trim(text));
  if (value && *value <= most) return *value;
  throw Error(fmt::format("{} \"{}\" is not a number from 0 to {}.", name, text, most),
              "Write plain digits, with a point for decimals.");
}

double parse_share(std::string_view name, std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (quantity.number && (quantity.unit.empty() || quantity.unit == "%")) {
    const double share = *quantity.number / (quantity.unit.empty() ? 1 : 100);
    if (share <= 1) return share;
  }
  throw Error(fmt::format("{} \"{}\" is not a share.", name, text),
              "Write a number from 0 to 1 or a percentage, such as 0.05 or 5%.");
}

double to_millionths(double value) { return std::round(value * 1e6) / 1e6; }

std::string format_number(double value) {
  if (value >= 99.95) return format_count(std::llround(value));
  return fmt::format("{:.{}f}", value, value >= 9.995 ? 1 : 2);
}

std::string format_ms(double ms) {
  return ms < 999.5 ? format_number(ms) + " ms" : format_number(ms / 1e3) + " s";
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{:g} ms", to_ms(duration));
  if (duration <= 2min) return fmt::format("{:g} s", to_ms(duration) / 1e3);
  const auto seconds = std::chrono::round<std::chrono::seconds>(duration).count();
  if (duration >= 48h && seconds % 86'400 == 0) return fmt::format("{} days", seconds / 86'400);
  if (duration >= 48h) return fmt::format("{} d {} h", seconds / 86'400, seconds % 86'400 / 3'600);
  if (duration >= 2h) return fmt::format("{} h {} min", seconds / 3'600, seconds % 3'600 / 60);
  if (seconds % 60 == 0) return fmt::format("{} min", seconds / 60);
  return fmt::format("{} min {} s", seconds / 60, seconds % 60);
}

std::string format_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t at = digits.size(); at > 3 + sign; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace tokenpace::inline base
