#include "stats/length_curve.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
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

LengthCurve weighted_fit(std::span<const LengthPoint> points, const Column& weights,
                         bool may_bend) {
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
  const bool bends = may_bend && points.size() >= 8 && bend > 3 * bend_error;
  bend = bends ? std::min(bend, std::max(slope, 0.0) / xx_per_x) : 0;

  LengthCurve curve{.ms_per_token = std::max(slope - (bend * xx_per_x), 0.0),
                    .ms_per_token_squared = bend,
                    .slope_error = slope_error};
  curve.fixed_ms = std::max(mean_y - (curve.ms_per_token * mean_x) - (bend * mean_xx), 0.0);
  return curve;
}

double expected_ms(const LengthCurve& curve, const LengthPoint& point) {
  return std::max(curve.fixed_ms + curve.growth_ms(point.tokens, point.cached), 0.1);
}

double miss_of(const LengthCurve& curve, const LengthPoint& point) {
  return std::abs(std::log(std::max(point.ms, 0.1) / expected_ms(curve, point)));
}

// About four standard deviations, and never less than a quarter of the wait.
double stray_above(const LengthCurve& curve, std::span<const LengthPoint> points) {
  Column misses;
  for (const LengthPoint& point : points) misses.push_back(miss_of(curve, point));
  return std::max(6 * median(std::move(misses)).value_or(0), 0.25);
}

LengthCurve robust_fit(std::span<const LengthPoint> points, bool may_bend) {
  // Each point's own size is its first weight, which already makes little of a stall.
  Column weights;
  for (const LengthPoint& point : points) weights.push_back(std::pow(std::max(point.ms, 0.1), -2));
  LengthCurve curve = weighted_fit(points, weights, may_bend);
  for (int round = 0; round < 5; ++round) {
    const double stray = stray_above(curve, points);
    for (std::size_t i = 0; i < points.size(); ++i) {
      weights[i] = (miss_of(curve, points[i]) > stray ? 1e-4 : 1) /
                   std::pow(expected_ms(curve, points[i]), 2);
    }
    curve = weighted_fit(points, weights, may_bend);
  }
  return curve;
}

double padded(double tokens, double chunk) { return std::ceil(tokens / chunk) * chunk; }

LengthCurve stepped_fit(std::span<const LengthPoint> points, double chunk) {
  std::vector<LengthPoint> whole_chunks;
  for (const LengthPoint& point : points)
    whole_chunks.push_back({.tokens = padded(point.tokens - point.cached, chunk), .ms = point.ms});
  LengthCurve curve = robust_fit(whole_chunks, false);
  curve.chunk = chunk;
  return curve;
}

// The steps that fit clearly better than `smooth`, if any do. Chunks are powers of two in practice.
std::optional<LengthCurve> find_steps(std::span<const LengthPoint> all, const LengthCurve& smooth,
                                      double longest) {
  constexpr std::size_t most_points = 2'000;
  constexpr std::int64_t smallest_chunk = 128;
  std::vector<LengthPoint> points;
  for (std::size_t i = 0; i < all.size(); i += 1 + (all.size() / most_points))
    points.push_back(all[i]);
  const double stray = stray_above(smooth, points);
  const auto misfit = [&](const LengthCurve& curve) {
    constexpr double least_noise = 0.01;
    double sum = 0;
    for (const LengthPoint& point : points)
      sum += std::pow(std::clamp(miss_of(curve, point), least_noise, stray), 2);
    return sum;
  };
  // By a likelihood ratio, and by enough that a server's drift between lengths cannot do it.
  const auto clearly_better = [&](double one, double other) {
    return one < 0.85 * other && static_cast<double>(points.size()) * std::log(other / one) > 15;
  };
  std::vector<std::pair<double, LengthCurve>> fits;
  for (std::int64_t chunk = smallest_chunk; static_cast<double>(chunk) < longest; chunk *= 2) {
    const LengthCurve curve = stepped_fit(points, static_cast<double>(chunk));
    if (curve.ms_per_token > 0) fits.emplace_back(misfit(curve), curve);
  }
  std::ranges::sort(fits, {}, [](const auto& fit) { return fit.first; });
  if (fits.empty() || !clearly_better(fits[0].first, misfit(smooth))) return std::nullopt;
  fits[0].second.chunk_in_doubt = fits.size() > 1 && !clearly_better(fits[0].first, fits[1].first);
  return fits[0].second;
}

}  // namespace

double LengthCurve::growth_ms(double tokens, double cached) const {
  if (chunk > 0) return padded(tokens - cached, chunk) * ms_per_token;
  return (tokens - cached) * (ms_per_token + (ms_per_token_squared * (tokens + cached)));
}

std::optional<LengthCurve> fit_length_curve(std::span<const LengthPoint> points) {
  constexpr std::size_t fewest = 5;
  if (points.size() < fewest) return std::nullopt;
  Column fresh;
  for (const LengthPoint& point : points) fresh.push_back(point.tokens - point.cached);
  std::ranges::sort(fresh);
  if (fresh[fresh.size() - 2] < (1.5 * fresh[1]) + 16) return std::nullopt;

  const LengthCurve smooth = robust_fit(points, true);
  LengthCurve curve = find_steps(points, smooth, fresh.back()).value_or(smooth);
  curve.longest = std::ranges::max(points, {}, &LengthPoint::tokens).tokens;
  return curve;
}

}  // namespace tokenpace::stats
