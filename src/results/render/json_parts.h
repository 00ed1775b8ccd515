#pragma once
// What the commands' JSON has in common.
#include <cmath>
#include <optional>

#include "base/json_writer.h"
#include "base/units.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

// These drop the digits that only floating point made up.
inline Value tidy(std::optional<double> number) {
  return number ? Value{to_millionths(*number)} : Value{};
}

inline Value tidy_usd(std::optional<double> usd) {
  return usd ? Value{std::round(*usd * 1e12) / 1e12} : Value{};
}

inline void write_interval(JsonWriter& json, const stats::Interval& interval) {
  json.begin_array().value(tidy(interval.low)).value(tidy(interval.high)).end_array();
}

// The `results` member of an open object.
void write_results(JsonWriter& json, const std::vector<ResultSummary>& results);

}  // namespace tokenpace::results
