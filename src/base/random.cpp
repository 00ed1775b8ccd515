#include "base/random.h"

#include <cmath>
#include <numbers>
#include <random>

namespace tokenpace::inline base {

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// Marsaglia and Tsang's method.
double Random::gamma(double shape) {
  if (shape < 1) {
    const double boosted = gamma(shape + 1);
    return boosted * std::pow(1 - uniform(), 1 / shape);
  }
  const double d = shape - (1.0 / 3);
  while (true) {
    const double x = normal();
    const double v = std::pow(1 + (x / std::sqrt(9 * d)), 3);
    if (v > 0 && std::log(1 - uniform()) < (x * x / 2) + d - (d * v) + (d * std::log(v)))
      return d * v;
  }
}

std::uint64_t fresh_seed() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

}  // namespace tokenpace::inline base
