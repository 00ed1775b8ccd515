#include "stats/length_curve.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "stats/percentile.h"

namespace tokenpace::stats {
namespace {

using Column = std::vector<double>;

double dot(const Column& a, const Column& b, const Column& weights) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i] * weights[i];
  return sum;
}

// Takes from `column` the multiple of `part` that explains the most of it, and returns that
// multiple. Done in turn, this is least squares by Gram-Schmidt.
double take_out(Column& column, const Column& part, const Column& weights) {
  const double size = dot(part, part, weights);
  const double multiple = size > 0 ? dot(column, part, weights) / size : 0;
  for (std::size_t i = 0; i < column.size(); ++i) column[i] -= multiple * part[i];
  return multiple;
}

LengthCurve weighted_fit(std::span<const LengthPoint> points, const Column& weights) {
  const Column ones(points.size(), 1);
  Column x;
  Column xx;
  Column y;
  for (const LengthPoint& point : points) {
    x.push_back(point.tokens - point.cached);
    xx.push_back((point.tokens * point.tokens) - (point.cached * point.cached));
    y.push_back(point.ms);
  }
  const double mean_x = take_out(x, ones, weights);
  const double mean_xx = take_out(xx, ones, weights);
  const double mean_y = take_out(y, ones, weights);
  const double xx_per_x = take_out(xx, x, weights);
  const double slope = take_out(y, x, weights);
  const double degrees = std::max(static_cast<double>(points.size()) - 3, 1.0);
  const double slope_error = std::sqrt(dot(y, y, weights) / degrees / dot(x, x, weights));
  double bend = take_out(y, xx, weights);
  const double bend_error = std::sqrt(dot(y, y, weights) / degrees / dot(xx, xx, weights));
  const bool bends = points.size() >= 8 && bend > 3 * bend_error;
  bend = bends ? std::min(bend, std::max(slope, 0.0) / xx_per_x) : 0;

  LengthCurve curve{.ms_per_token = std::max(slope - (bend * xx_per_x), 0.0),
                    .ms_per_token_squared = bend,
                    .slope_error = slope_error};
  curve.fixed_ms = std::max(mean_y - (curve.ms_per_token * mean_x) - (bend * mean_xx), 0.0);
  return curve;
}

}  // namespace

double LengthCurve::growth_ms(double tokens, double cached) const {
  return (tokens - cached) * (ms_per_token + (ms_per_token_squared * (tokens + cached)));
}

std::optional<LengthCurve> fit_length_curve(std::span<const LengthPoint> points) {
  constexpr std::size_t fewest = 5;
  if (points.size() < fewest) return std::nullopt;
  Column fresh;
  for (const LengthPoint& point : points) fresh.push_back(point.tokens - point.cached);
  std::ranges::sort(fresh);
  if (fresh[fresh.size() - 2] < (1.5 * fresh[1]) + 16) return std::nullopt;

  // Each point's own size is its first weight, which already makes little of a stall.
  Column weights;
  for (const LengthPoint& point : points) weights.push_back(std::pow(std::max(point.ms, 0.1), -2));
  LengthCurve curve = weighted_fit(points, weights);
  for (int round = 0; round < 5; ++round) {
    Column expected;
    Column misses;
    for (const LengthPoint& point : points) {
      expected.push_back(
          std::max(curve.fixed_ms + curve.growth_ms(point.tokens, point.cached), 0.1));
      misses.push_back(std::abs(std::log(std::max(point.ms, 0.1) / expected.back())));
    }
    // About four standard deviations, and never less than a quarter of the wait.
    const double stray = std::max(6 * stats::median(misses).value_or(0), 0.25);
    for (std::size_t i = 0; i < points.size(); ++i) {
      weights[i] = (misses[i] > stray ? 1e-4 : 1) / (expected[i] * expected[i]);
    }
    curve = weighted_fit(points, weights);
  }
  curve.shortest = std::ranges::min(points, {}, &LengthPoint::tokens).tokens;
  curve.longest = std::ranges::max(points, {}, &LengthPoint::tokens).tokens;
  return curve;
}

}  // namespace tokenpace::stats
