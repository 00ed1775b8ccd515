#pragma once
// The data behind a result's charts. Its size does not grow with the number of requests.
#include <cstdint>
#include <optional>
#include <vector>

#include "results/summary/observations.h"

namespace tokenpace::results {

// Of the successful requests in one bin. A p95 takes 20 of them; a rate's is its slow end.
struct Band {
  std::int64_t n = 0;
  std::optional<double> p50, p95;
};

struct Period {
  std::int64_t index = 0;  // in Charts::periods, a time; in Charts::week, hours from Monday, UTC
  std::int64_t requests = 0, failed = 0, missed = 0;
  Band wait_ms, total_ms, tps;
};

struct LengthBand {
  CacheState cache = CacheState::unknown;
  double input_tokens = 0;  // the mean
  Band ttft_ms;
};

struct Charts {
  static constexpr std::size_t most_dots = 1'500;

  WallTime from, to;  // the first start and the last
  std::chrono::microseconds period{};
  std::vector<Period> periods;  // `index` times `period` is when each begins
  std::vector<Period> week;     // for a watch, or where the requests span over a day
  std::vector<LengthBand> lengths;
  std::vector<Sample> dots;  // all, or a random sample in send order
  Slowest slowest;
};

Charts charts_of(const Conditions& conditions, const Observations& observations);

}  // namespace tokenpace::results
