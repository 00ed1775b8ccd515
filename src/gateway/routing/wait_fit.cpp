#include "gateway/routing/wait_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tokenpace::routing {
namespace {

constexpr double kept_share = 0.997;
// A feature that hardly varies explains nothing, and is left to the constant.
constexpr double ridge = 2e-3;
constexpr int sweeps = 12;
constexpr std::size_t terms = WaitFeatures::count;

// Forgetting would otherwise end in denormal numbers, which are a hundred times slower.
void fade(double& sum, double added) { sum = (sum < 1e-100 ? 0 : sum * kept_share) + added; }

}  // namespace

double WaitFit::at(const WaitFeatures& features) const {
  const Row x = features.all();
  return std::max(std::inner_product(x.begin(), x.end(), slopes_.begin(), constant_), least_);
}

void WaitFit::add(const WaitFeatures& features, double ms) {
  const Row x = features.all();
  const double scale = std::max({ms, at(features), 1e-3});
  const double weight = 1 / (scale * scale);
  fade(weight_, weight);
  fade(y_, weight * ms);
  for (std::size_t i = 0; i < terms; ++i) {
    fade(x_[i], weight * x[i]);
    fade(xy_[i], weight * x[i] * ms);
    for (std::size_t j = 0; j < terms; ++j) fade(xx_[i][j], weight * x[i] * x[j]);
  }
  ++seen_;
  if (seen_ < 64 || seen_ % 16 == 0) solve();
}

// By coordinate descent on the centred sums, starting from the last solution.
void WaitFit::solve() {
  const double mean = y_ / weight_;
  // Nor can a few requests tell six causes apart.
  const double caution = ridge + (1 / std::pow(static_cast<double>(seen_), 2));
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::size_t i = 0; i < terms; ++i) {
      const double mean_x = x_[i] / weight_;
      double unexplained = xy_[i] - (x_[i] * mean);
      for (std::size_t j = 0; j < terms; ++j) {
        if (j != i) unexplained -= slopes_[j] * (xx_[i][j] - (mean_x * x_[j]));
      }
      const double spread = (xx_[i][i] * (1 + caution)) - (mean_x * x_[i]);
      slopes_[i] = spread > 0 ? std::max(unexplained / spread, 0.0) : 0;
    }
  }
  constant_ = mean - (std::inner_product(x_.begin(), x_.end(), slopes_.begin(), 0.0) / weight_);
  least_ = std::max(mean / 4, 1e-3);
}

}  // namespace tokenpace::routing
