#include "stats/least_squares.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "stats/percentile.h"

namespace tokenpace::stats {
namespace {

constexpr std::size_t most_terms = 8;

// By coordinate descent.
void solve(std::span<const Observation> observations, std::span<const double> weights,
           std::vector<double>& coefficients) {
  constexpr int sweeps = 400;
  const std::size_t size = coefficients.size();
  std::array<std::array<double, most_terms>, most_terms> products{};
  std::array<double, most_terms> with_value{};
  for (std::size_t row = 0; row < observations.size(); ++row) {
    const auto& [terms, value] = observations[row];
    for (std::size_t i = 0; i < size; ++i) {
      with_value.at(i) += weights[row] * terms[i] * value;
      for (std::size_t j = 0; j < size; ++j)
        products.at(i)[j] += weights[row] * terms[i] * terms[j];
    }
  }
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::size_t i = 0; i < size; ++i) {
      if (products.at(i)[i] <= 0) continue;
      const double fitted =
          std::inner_product(coefficients.begin(), coefficients.end(), products.at(i).begin(), 0.0);
      coefficients[i] =
          std::max(coefficients[i] + ((with_value.at(i) - fitted) / products.at(i)[i]), 0.0);
    }
  }
}

}  // namespace

double predicted(std::span<const double> coefficients, const Observation& observation) {
  return std::inner_product(coefficients.begin(), coefficients.end(), observation.terms.begin(),
                            0.0);
}

std::vector<double> fit_non_negative(std::span<const Observation> observations) {
  constexpr int rounds = 5;
  if (observations.empty()) return {};
  std::vector<double> coefficients(observations.front().terms.size());
  std::vector<double> weights;
  weights.reserve(observations.size());
  for (const Observation& each : observations) weights.push_back(1 / (each.value * each.value));
  std::vector<double> errors(observations.size());
  for (int round = 0; round < rounds; ++round) {
    solve(observations, weights, coefficients);
    for (std::size_t row = 0; row < observations.size(); ++row) {
      const double fitted =
          std::max(predicted(coefficients, observations[row]), observations[row].value / 1e3);
      errors[row] = std::abs((observations[row].value / fitted) - 1);
      weights[row] = 1 / (fitted * fitted);
    }
    const double usual = (3 * median(errors).value_or(0)) + 0.01;
    for (std::size_t row = 0; row < observations.size(); ++row)
      weights[row] /= 1 + std::pow(errors[row] / usual, 2);
  }
  return coefficients;
}

}  // namespace tokenpace::stats
