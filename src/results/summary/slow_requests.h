#pragma once
// Counts the requests that took several times the median. A few dozen of them show a worse tail
// long before a percentile's interval can.
#include <array>
#include <cstdint>
#include <vector>

#include "model/budget.h"
#include "results/summary/observations.h"

namespace tokenpace::results {

// A wait that is longer by less than this may be no more than a busy machine's scheduler.
constexpr double least_delay_ms = 25;

// The lower suits a steady target, and the higher one whose waits vary widely.
inline constexpr std::array slow_multiples{3.0, 6.0};

struct SlowRequests {
  struct Side {
    std::int64_t slow = 0, of = 0;
    double time_share = 0;  // what they took beyond the median, of the time of all requests
  };
  Metric metric = Metric::ttft;
  double limit_ms = 0;
  Side before, after;

  // These leave out the later requests that were over the limit by no more than the margin.
  double chance = 1;  // of so many more, were the two sides alike
  double rise = 0;    // in their share of the requests
};

// At each multiple of the greater median, where either side has any. A request that timed out is a
// slow one.
std::vector<SlowRequests> count_slow_requests(const Observations& before, const Observations& after,
                                              Metric metric, double margin);

// Were the slow requests of one side followed by the other's, far more often than by chance?
bool stalls_follow_each_other(const Observations& one, const Observations& other);

}  // namespace tokenpace::results
