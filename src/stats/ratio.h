#pragma once
// How two series of measurements differ: in a percentile, or in how often something happens.

#include <optional>
#include <vector>

#include "stats/percentile.h"

namespace tokenpace::stats {

struct Series {
  explicit Series(std::vector<double> values);  // in the order they were measured

  std::vector<double> in_order, sorted;
};

struct Ratio {
  double before = 0, after = 0;
  Interval interval;  // of after / before

  [[nodiscard]] double value() const { return after / before; }
  // Allows for an independent error, by a factor of up to 1 + `share` either way.
  [[nodiscard]] Ratio widened(double share) const;
};

// A percentile of one series over the same of another. The interval misses with about `risk` in
// all, and allows for neighbours being alike. Nothing where a series is empty, or its percentile is
// not above zero.
std::optional<Ratio> percentile_ratio(const Series& before, const Series& after, double percent,
                                      double risk);

// The chance that `more` would have at least its share of all the events, if they were as frequent
// in `fewer`. A burst counts as one event. Neither may be empty.
double chance_of_excess(const std::vector<bool>& fewer, const std::vector<bool>& more);

double share_of(const std::vector<bool>& events);  // which must not be empty

}  // namespace tokenpace::stats
