#pragma once

// Parses and formats durations, counts, numbers and percentages.

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::inline base {

// Nothing unless all of the text is a number that fits T. An integer may be given its base.
template <class T>
std::optional<T> parse_as(std::string_view text, auto... radix) {
  T value{};
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, radix...);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

// A plain decimal number that is not negative, and nothing else.
std::optional<double> parse_decimal(std::string_view text);

// These throw an Error that starts with `name`, the flag or setting being read.
Duration parse_duration(std::string_view name, std::string_view text);  // 300ms, 1.5s, 2m
std::int64_t parse_count(std::string_view name, std::string_view text, std::int64_t least,
                         std::int64_t most);  // 500, 8k, 1M
double parse_number(std::string_view name, std::string_view text, double most);
double parse_share(std::string_view name, std::string_view text);  // 0.05 or 5%

double to_millionths(double value);  // drops floating-point noise

std::string format_ms(double ms);                                 // 0.25 ms, 182 ms, 1.24 s
std::string format_duration(Duration duration);                   // 300 ms, 25 s, 2 min 5 s
std::string format_number(double value);                          // 0.25, 12.5, 1,240
std::string format_count(std::int64_t count);                     // 10,000
std::string count_of(std::int64_t count, std::string_view noun);  // 1 request, 2 requests

}  // namespace tokenpace::inline base
