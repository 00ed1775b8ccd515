#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/progress.h"
#include "analysis/summary.h"
#include "core/target.h"
#include "net/route.h"

namespace tokenpace {

// One result to measure.
struct Measurement {
  Target target;
  net::Route route;
  ResultInfo info;  // the user's conditions, and no limits where they gave none
  std::optional<Duration> timeout;
  std::optional<std::int64_t> reasoning_allowance;
  std::int64_t first_id = 0;
};

// All are called on the measuring caller's thread.
struct Observer {
  std::function<void(const ResultInfo&)> on_start;  // the conditions are settled
  std::function<void(std::vector<Record>)> on_records;
  std::function<void(const Progress&)> on_progress;
  std::function<bool()> interrupted;
};

// Calibrates, runs the load until the stop rule ends it, and sums up. Where calibration shows that
// no request can succeed, its failure is the result's one record. Throws Error.
ResultSummary measure(Measurement measurement, const Observer& observer);

}  // namespace tokenpace
