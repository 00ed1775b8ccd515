#pragma once
#include <optional>
#include <span>

#include "stats/percentile.h"

namespace tokenpace::stats {

struct Ratio {
  double before = 0, after = 0;
  Interval interval;  // of after / before

  [[nodiscard]] double value() const { return after / before; }
};

// A percentile of one series over the same of another, each in the order it was measured. The
// interval misses with about `risk` in all, and allows for neighbours being alike. Nothing where a
// series is empty, or its percentile is not above zero.
std::optional<Ratio> percentile_ratio(std::span<const double> before, std::span<const double> after,
                                      double percent, double risk);

}  // namespace tokenpace::stats
