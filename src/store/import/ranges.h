#pragma once
// What an imported figure may be. Reports work in Durations, which end at 292 years, and add up
// tokens in 64 bits: so dates lie within 250 years, and no time is over 32.

#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/value.h"

namespace tokenpace::imports {

constexpr WallTime earliest_date{std::chrono::sys_days{std::chrono::year{1900} / 1 / 1}};
constexpr WallTime latest_date{std::chrono::sys_days{std::chrono::year{2150} / 1 / 1}};

template <class T>
bool in_range(std::string_view name, const T& field) {
  if constexpr (std::is_same_v<T, WallTime>) {
    return field >= earliest_date && field < latest_date;
  } else if constexpr (std::is_same_v<T, double>) {
    return field >= 0 && field <= 1e12;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return !name.ends_with("_tokens") || field <= 10'000'000'000;
  } else {
    return true;
  }
}

template <class T>
bool in_range(std::string_view name, const std::optional<T>& field) {
  return !field || in_range(name, *field);
}

}  // namespace tokenpace::imports
