#pragma once
// A linear fit of times, whose terms cannot be negative.

#include <span>
#include <vector>

namespace tokenpace::stats {

struct Observation {
  std::vector<double> terms;  // at most 8, and as many in each
  double value = 0;           // above zero
};

// It minimises relative errors, and gives little weight to those far from the rest.
std::vector<double> fit_non_negative(std::span<const Observation> observations);
double predicted(std::span<const double> coefficients, const Observation& observation);

}  // namespace tokenpace::stats
