#include "stats/rounds.h"

#include <algorithm>
#include <cmath>

#include "stats/moments.h"
#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

// Least squares for one factor, with the other held.
template <class Own, class Other>
void refit(const std::vector<Reading>& logs, std::map<Own, double>& own, Own Reading::* own_key,
           std::map<Other, double>& other, Other Reading::* other_key) {
  std::map<Own, Moments> rests;
  for (const Reading& log : logs) rests[log.*own_key].add(log.value - other[log.*other_key]);
  for (const auto& [key, rest] : rests) own[key] = rest.mean;
}

}  // namespace

Rounds::Rounds(std::vector<Reading> readings, double least_noise) : logs_(std::move(readings)) {
  for (Reading& reading : logs_) reading.value = std::log(reading.value);
  constexpr int sweeps = 50;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    refit(logs_, of_variant_, &Reading::variant, of_round_, &Reading::round);
    refit(logs_, of_round_, &Reading::round, of_variant_, &Reading::variant);
  }
  double squares = 0;
  for (const Reading& log : logs_)
    squares += std::pow(log.value - of_variant_[log.variant] - of_round_[log.round], 2);
  degrees_ =
      static_cast<double>(std::ssize(logs_) - std::ssize(of_variant_) - std::ssize(of_round_) + 1);
  noise_ = std::max(least_noise, degrees_ > 0 ? std::sqrt(squares / degrees_) : 0);
}

std::optional<double> Rounds::level(const std::string& variant) const {
  const auto found = of_variant_.find(variant);
  return found == of_variant_.end() ? std::nullopt : std::optional(std::exp(found->second));
}

std::optional<Ratio> Rounds::ratio(const std::string& before, const std::string& after,
                                   double risk) const {
  std::map<std::int64_t, std::pair<Moments, Moments>> sides;
  for (const Reading& log : logs_) {
    if (log.variant == before) sides[log.round].first.add(log.value);
    if (log.variant == after) sides[log.round].second.add(log.value);
  }
  Moments base, change, weight;
  for (const auto& [round, pair] : sides) {
    const auto& [first, second] = pair;
    if (first.n == 0 || second.n == 0) continue;
    base.add(first.mean);
    change.add(second.mean - first.mean);
    weight.add((1 / first.n) + (1 / second.n));
  }
  if (change.n == 0) return std::nullopt;
  Ratio found{.before = std::exp(base.mean), .after = std::exp(base.mean + change.mean)};
  if (degrees_ < 1) return found;
  // A pair that is noisier than the rest is not credited with their steadiness.
  const double variance = std::max(noise_ * noise_ * weight.mean, change.variance()) / change.n;
  const double margin = std::exp(student_t(risk / 2, degrees_) * std::sqrt(variance));
  found.interval = {.low = found.value() / margin, .high = found.value() * margin};
  return found;
}

}  // namespace tokenpace::stats
