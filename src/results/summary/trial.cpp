#include "results/summary/trial.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace tokenpace::results {
namespace {

constexpr std::size_t most_periods = 48;
constexpr double least_worse_share = 0.002, most_same_share = 0.02;

// In standard errors. It is Robbins' normal mixture boundary, which holds at every size at once.
double width_after(double requests) {
  constexpr double risk = 0.01, tightest_near = 100;
  const double ratio = requests / tightest_near;
  return std::sqrt((1 + (1 / ratio)) * (std::log(1 + ratio) - (2 * std::log(risk))));
}

std::optional<double> log_of(std::optional<double> ms) {
  return ms ? std::optional(std::log(std::max(*ms, 1.0))) : std::nullopt;
}

// A cascade's second answer is paid for in another record.
std::optional<double> whole_cost_of(const Record& record) {
  if (contains(record.applied.value_or(""), "cascade")) return std::nullopt;
  return record.target == cache_target ? 0 : record.cost_usd;
}

// Of the difference between the arms' means. Also gives the clusters of the arm that has fewer.
std::pair<double, double> variance_among(const auto& clusters, std::size_t metric,
                                         const auto& all) {
  double squares = 0;
  std::array<std::int64_t, 2> used{};
  for (const auto& [key, sums] : clusters) {
    std::array<double, 2> parts{};
    for (std::size_t side = 0; side < 2; ++side) {
      const auto& sum = sums.at(side).at(metric);
      const auto& whole = all.at(side);
      parts.at(side) = (sum.total - (whole.total / whole.n * sum.n)) / whole.n;
      used.at(side) += sum.n > 0 ? 1 : 0;
    }
    squares += std::pow(parts[1] - parts[0], 2);
  }
  const auto fewer = static_cast<double>(std::min(used[0], used[1]));
  return {fewer > 3 ? squares * fewer / (fewer - 3) : 0, fewer};
}

TrialVerdict verdict_over(const std::vector<TrialChange>& changes) {
  bool better = false;
  bool no_worse = !changes.empty();
  bool same = no_worse;
  for (const TrialChange& each : changes) {
    better = better || each.verdict == TrialVerdict::better;
    if (each.metric == TrialMetric::cost) continue;
    if (each.verdict == TrialVerdict::worse) return TrialVerdict::worse;
    no_worse = no_worse && each.no_worse;
    same = same && each.verdict == TrialVerdict::same;
  }
  if (better && no_worse) return TrialVerdict::better;
  return same ? TrialVerdict::same : TrialVerdict::undecided;
}

}  // namespace

void TrialLog::add(Arm arm, const Record& record, const Conditions& conditions,
                   std::span<const Clause> clauses) {
  const auto side = static_cast<std::size_t>(arm);
  const bool ok = record.status == Status::ok;
  const bool left = record.status == Status::cancelled;
  ++requests_.at(side);
  simulated_ = simulated_ || conditions.simulated;
  const std::int64_t at_ms = record.started_at.time_since_epoch() / 1ms;
  const std::array sums{&all_, &groups_[record.trial_group.value_or(0)],
                        &periods_[at_ms / period_ms_]};
  const auto add_value = [&](TrialMetric metric, std::optional<double> value) {
    for (Sums* each : sums) {
      Sum& sum = each->at(side).at(static_cast<std::size_t>(metric));
      if (value) sum = {sum.n + 1, sum.total + *value};
    }
  };
  // One who left before any output had waited that long at least.
  const std::optional<double> first_ms = record.ttfo_ms ? record.ttfo_ms : record.duration_ms;
  if (ok || left) add_value(TrialMetric::ttfo, log_of(first_ms));
  if (ok) add_value(TrialMetric::total, log_of(record.total_ms));
  add_value(TrialMetric::failures, ok || left ? 0 : 1);
  if (const auto inside =
          clauses.empty() ? std::nullopt : is_inside_budget(record, conditions, clauses))
    add_value(TrialMetric::misses, *inside ? 0 : 1);
  if (ok) add_value(TrialMetric::cost, whole_cost_of(record));
  if (ok && !whole_cost_of(record)) ++unpriced_.at(side);
  while (periods_.size() > most_periods) lengthen_periods();
}

void TrialLog::lengthen_periods() {
  period_ms_ *= 2;
  for (const auto& [period, sums] : std::exchange(periods_, {})) {
    Sums& longer = periods_[period / 2];
    for (std::size_t side = 0; side < 2; ++side) {
      for (std::size_t i = 0; Sum & sum : longer.at(side)) {
        const Sum& more = sums.at(side).at(i++);
        sum = {sum.n + more.n, sum.total + more.total};
      }
    }
  }
}

double TrialLog::variance_between_spells(std::size_t metric,
                                         const std::array<double, 2>& means) const {
  constexpr std::size_t spells = 6;
  std::array<double, spells> parts{};
  for (std::size_t i = 0; const auto& [period, sums] : periods_) {
    const auto part_of = [&, &own = sums](std::size_t side) {
      const Sum& sum = own.at(side).at(metric);
      return (sum.total - (means.at(side) * sum.n)) / all_.at(side).at(metric).n;
    };
    parts.at(spells * i++ / periods_.size()) += part_of(1) - part_of(0);
  }
  double squares = 0;
  for (const double part : parts) squares += part * part;
  return squares * spells / (spells - 1);
}

std::optional<TrialChange> TrialLog::change_in(TrialMetric metric, double tolerance) const {
  const auto place = static_cast<std::size_t>(metric);
  const std::array all{all_[0].at(place), all_[1].at(place)};
  if (all[0].n == 0 || all[1].n == 0) return std::nullopt;
  const std::array means{all[0].total / all[0].n, all[1].total / all[1].n};
  const bool is_cost = metric == TrialMetric::cost;
  if (is_cost && (means[0] == 0 || 100 * static_cast<double>(unpriced_[0]) > all[0].n ||
                  100 * static_cast<double>(unpriced_[1]) > all[1].n))
    return std::nullopt;
  const bool is_time = !is_cost && !is_a_share(metric);
  const auto as_change = [&](double difference) {
    return is_time ? std::expm1(difference) : difference / (is_cost ? means[0] : 1);
  };
  TrialChange found{metric, is_time ? std::array{std::exp(means[0]), std::exp(means[1])} : means,
                    as_change(means[1] - means[0])};

  // Requests go together within a conversation and within a spell, and the largest variance counts.
  const auto [by_group, groups] = variance_among(groups_, place, all);
  if (groups < fewest_groups) return found;
  double variance = std::max(by_group, variance_among(periods_, place, all).first);
  variance = std::max(variance, variance_between_spells(place, means));
  if (is_a_share(metric)) {
    const double share = (all[0].total + all[1].total + 1) / (all[0].n + all[1].n + 2);
    variance = std::max(variance, share * (1 - share) * ((1 / all[0].n) + (1 / all[1].n)));
  }
  const double reach = width_after(std::min(all[0].n, all[1].n)) * std::sqrt(variance);
  const double low = as_change(means[1] - means[0] - reach);
  const double high = as_change(means[1] - means[0] + reach);
  found.interval = {low, high};
  const double least = is_a_share(metric) ? least_worse_share : tolerance;
  const double most = is_a_share(metric) ? most_same_share : tolerance;
  found.no_worse = high < most;
  if (found.no_worse && low > -most) found.verdict = TrialVerdict::same;
  if (high < -least) found.verdict = TrialVerdict::better;
  // A route that begins with a slow spell has a little while to show that it was one.
  const Duration covered = 1ms * period_ms_ * (periods_.rbegin()->first - periods_.begin()->first);
  const bool lasted = metric == TrialMetric::failures || requests_[1] >= 200 || covered >= 5min;
  if (low > least && lasted) found.verdict = TrialVerdict::worse;
  return found;
}

TrialFinding TrialLog::finding(double tolerance) const {
  TrialFinding found{.requests = requests_, .simulated = simulated_};
  for (const auto& [group, sums] : groups_) {
    for (std::size_t side = 0; side < 2; ++side)
      found.groups.at(side) +=
          sums.at(side).at(static_cast<std::size_t>(TrialMetric::failures)).n > 0 ? 1 : 0;
  }
  using enum TrialMetric;
  for (const TrialMetric metric : {ttfo, total, failures, misses, cost}) {
    if (const auto change = change_in(metric, tolerance)) found.changes.push_back(*change);
  }
  found.verdict = verdict_over(found.changes);
  return found;
}

}  // namespace tokenpace::results
