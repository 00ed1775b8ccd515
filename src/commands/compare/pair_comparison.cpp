#include "commands/compare/pair_comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "results/summary/budget_split.h"
#include "results/summary/distribution.h"
#include "results/summary/findings.h"
#include "results/summary/load_checks.h"
#include "results/summary/verdict.h"

namespace tokenpace::compare {
namespace {

// The 5% risk of a false alarm, shared out.
constexpr double medians_risk = 0.03, tails_risk = 0.01, slow_risk = 0.005, failures_risk = 0.005;

std::vector<double> series_of(const results::Observations& observations, Metric metric) {
  return results::values_of(observations.samples(), [&](const results::Sample& sample) {
    return sample.status == Status::ok ? results::value_of(sample, metric)
                                       : results::Sample::unknown;
  });
}

// These are small in most replies, so their ratios are too noisy to show sameness.
bool is_a_pause(Metric metric) { return metric == Metric::gap || metric == Metric::stall; }

bool needed_for_same(const Change& change, const CompareRule& rule) {
  return change.gates && (!rule.gates.empty() ||
                          (change.figure.percent == 50 && !is_a_pause(change.figure.metric)));
}

Shift shift_of(const stats::Ratio& ratio, Metric metric, double tolerance) {
  const auto& [low, high] = ratio.interval;
  const bool rate = metric == Metric::tps;
  if (low > 1 && ratio.value() > 1 + tolerance) return rate ? Shift::faster : Shift::slower;
  if (high && *high < 1 && ratio.value() < 1 - tolerance)
    return rate ? Shift::slower : Shift::faster;
  return low >= 1 - tolerance && high && *high <= 1 + tolerance ? Shift::same : Shift::undecided;
}

// An interval narrows with the square root of the requests, if the ratio stays where it is.
std::optional<std::int64_t> requests_needed(const Change& change, double have, double tolerance) {
  const stats::Ratio& ratio = change.ratio;
  const double off = std::abs(ratio.value() - 1);
  const double drift = std::log1p(change.drift);
  if (off > tolerance && std::abs(std::log(ratio.value())) <= drift) return std::nullopt;
  // So many in the tail bound it at the risks used here.
  constexpr double tail_requests = 10;
  double needed = std::max(2 * have, tail_requests / (1 - (change.figure.percent / 100.0)));
  if (ratio.interval.low && ratio.interval.high) {
    const double room = off > tolerance
                            ? off * std::sqrt(1 - std::pow(drift / std::log(ratio.value()), 2))
                            : tolerance - off;
    const double half_width = (*ratio.interval.high - *ratio.interval.low) / 2;
    needed = 1.2 * have * std::max(std::pow(half_width / room, 2), 1.0);
  }
  return needed < 1e7 ? std::optional(10 * std::llround(std::ceil(needed / 10))) : std::nullopt;
}

// The further out a percentile is, the more it moves by chance.
bool is_far_worse(const Change& change, double tolerance) {
  const auto& [metric, percent] = change.figure;
  if (percent == 50 && !is_a_pause(metric)) return change.slowdown() > 1 + tolerance;
  const bool delays =
      metric == Metric::tps || change.ratio.after - change.ratio.before >= results::least_delay_ms;
  return delays && change.slowdown() > 1 + std::max(tolerance, percent == 99 ? 0.5 : 0.25);
}

// Drift can take away a change, but runs that agree as measured are the same.
void judge_change(Change& change, double tolerance) {
  const Shift measured = shift_of(change.ratio, change.figure.metric, tolerance);
  change.verdict = measured == Shift::same ? measured
                                           : shift_of(change.ratio.widened(change.drift),
                                                      change.figure.metric, tolerance);
  if (change.verdict != Shift::undecided) return;
  change.may_be_drift = measured != Shift::undecided;
  change.far_worse = change.gates && is_far_worse(change, tolerance);
  change.looks_worse = change.far_worse || (change.gates && measured == Shift::slower);
}

bool is_bounded(const std::optional<stats::Ratio>& ratio) {
  return ratio && ratio->interval.low && ratio->interval.high;
}

struct MetricSeries {
  Metric metric;
  stats::Series before, after;
  bool is_distinct = false;  // from the others, so that it takes a share of the risk
  double drift = 0;
};

std::vector<MetricSeries> series_in_both(const results::Observations& before,
                                         const results::Observations& after) {
  std::vector<MetricSeries> all;
  for (const Metric metric : compared_metrics) {
    MetricSeries series{metric, stats::Series(series_of(before, metric)),
                        stats::Series(series_of(after, metric))};
    if (series.before.sorted.empty() || series.after.sorted.empty()) continue;
    const bool repeats = !all.empty() && all.back().before.in_order == series.before.in_order &&
                         all.back().after.in_order == series.after.in_order;
    series.is_distinct = !repeats && metric != Metric::tps;
    all.push_back(std::move(series));
  }
  return all;
}

// Do they share most of the time that either covers?
bool overlap_in_time(const results::Observations& a, const results::Observations& b) {
  if (a.samples().empty() || b.samples().empty()) return false;
  const auto ends = [](const results::Observations& side) {
    const auto [first, last] =
        std::ranges::minmax(side.samples(), {}, &results::Sample::started_at);
    return std::pair(first.started_at, last.started_at);
  };
  const auto [a_from, a_to] = ends(a);
  const auto [b_from, b_to] = ends(b);
  return 2 * (std::min(a_to, b_to) - std::max(a_from, b_from)) >=
         std::max(a_to - a_from, b_to - b_from);
}

bool measured_together(const ComparedSide& before, const ComparedSide& after) {
  const Conditions& conditions = before.info.conditions;
  if (before.run != after.run) return false;
  // One release may have followed the other.
  if (!before.where.empty() || !after.where.empty() || results::is_traced(conditions))
    return overlap_in_time(before.observations, after.observations);
  return conditions.interleaved || conditions.continuous();
}

void allow_for_drift(PairComparison& pair, MetricSeries& series, const ComparedSide& before,
                     const ComparedSide& after) {
  for (const ComparedSide* side : {&before, &after}) {
    const std::optional<double> learnt = learn_drift(side->history, series.metric);
    series.drift = std::max(series.drift, learnt.value_or(usual_drift));
    if (learnt) pair.drift_runs = std::max(pair.drift_runs, std::ssize(side->history));
  }
}

void add_changes(PairComparison& pair, const std::vector<MetricSeries>& all,
                 const CompareRule& rule, double share_of_risk) {
  const auto distinct = static_cast<double>(std::ranges::count_if(all, &MetricSeries::is_distinct));
  for (const MetricSeries& series : all) {
    const bool rate = series.metric == Metric::tps;
    for (const int percent : compared_percents) {
      const Figure figure{series.metric, percent};
      const bool chosen = std::ranges::count(rule.gates, figure) > 0;
      double risk = (percent == 50 ? medians_risk : tails_risk / 2) / distinct;
      if (chosen) risk = (medians_risk + tails_risk) / static_cast<double>(rule.gates.size());
      const auto ratio_at = [&](double own_risk) {
        return stats::percentile_ratio(series.before, series.after, rate ? 100 - percent : percent,
                                       own_risk * share_of_risk);
      };
      const auto ratio = ratio_at(risk);
      if (!ratio) continue;
      Change& change =
          pair.changes.emplace_back(Change{.figure = figure,
                                           .ratio = *ratio,
                                           .gates = rule.gates.empty() ? !rate : chosen,
                                           .drift = series.drift});
      judge_change(change, rule.tolerance);
      if (change.verdict != Shift::undecided) continue;
      const auto have = static_cast<double>(std::min(pair.before.requests, pair.after.requests));
      change.requests_needed = requests_needed(change, have, rule.tolerance);
      change.bounded_only_alone =
          !is_bounded(ratio) && is_bounded(ratio_at(medians_risk + tails_risk));
    }
  }
}

// The share of requests in the thinnest tail of this metric that gates.
std::optional<double> gating_tail(const MetricSeries& series, const CompareRule& rule) {
  if (series.metric == Metric::tpot || series.metric == Metric::tps) return std::nullopt;
  if (rule.gates.empty()) return series.is_distinct ? std::optional(0.01) : std::nullopt;
  for (const int percent : {99, 95, 50}) {
    if (percent == 50 && series.metric != Metric::stall) break;
    if (std::ranges::count(rule.gates, Figure{series.metric, percent}) > 0)
      return (100 - percent) / 100.0;
  }
  return std::nullopt;
}

// In a closed loop nothing is sent during a wait, so one slow request may stand for a
// freeze that many users would have met. The time that such requests took shows that.
bool may_have_frozen(const results::SlowRequests& count, const Conditions& conditions) {
  constexpr double share_that_matters = 0.05;
  const double before = count.before.time_share;
  return !conditions.open_loop() && !conditions.continuous() &&
         count.after.time_share > before + std::max(share_that_matters, before);
}

void add_slow_requests(PairComparison& pair, const std::vector<MetricSeries>& all,
                       const ComparedSide& before, const ComparedSide& after,
                       const CompareRule& rule, double risk) {
  const auto tests =
      static_cast<double>(std::ssize(results::slow_multiples) *
                          std::ranges::count_if(all, [&](const MetricSeries& series) {
                            return gating_tail(series, rule).has_value();
                          }));
  for (const MetricSeries& series : all) {
    const std::optional<double> tail = gating_tail(series, rule);
    if (!tail) continue;
    if (series.metric == Metric::stall) pair.counts_stalls = true;
    for (const results::SlowRequests& count :
         results::count_slow_requests(before.observations, after.observations, series.metric,
                                      rule.tolerance + series.drift)) {
      const bool frozen = may_have_frozen(count, after.info.conditions);
      // Time alone does not show that a chosen percentile has moved.
      const bool matters = count.rise > *tail || (frozen && rule.gates.empty());
      Shift shift = frozen ? Shift::undecided : Shift::same;
      if (matters && count.chance <= risk / tests) shift = Shift::slower;
      if (pair.slow &&
          std::pair(shift, -count.chance) <= std::pair(pair.slow_requests, -pair.slow->chance))
        continue;
      pair.slow = count;
      pair.slow_requests = shift;
    }
  }
}

// What the user's own quota refused, or an interrupt cut, says nothing of the server.
// A gateway's clients meet its targets' quotas as failures.
std::vector<bool> failures_of(const ComparedSide& side) {
  std::vector<bool> failed;
  const bool own_quota = side.observations.met_quota() && !side.info.conditions.route;
  for (const results::Sample& sample : side.observations.samples()) {
    if (sample.status == Status::cancelled || sample.unfinished ||
        (own_quota && sample.status == Status::rate_limited))
      continue;
    failed.push_back(sample.status != Status::ok);
  }
  return failed;
}

Shift failure_shift(const ComparedSide& before, const ComparedSide& after, double risk) {
  const std::vector<bool> a = failures_of(before);
  const std::vector<bool> b = failures_of(after);
  if (a.empty() || b.empty()) return Shift::undecided;
  // A target that cannot be calibrated has one record, which is too few for any test.
  const bool down = after.observations.succeeded() == 0 && stats::share_of(a) < 0.5 &&
                    after.info.ending != StopReason::unfinished;
  if (down || stats::chance_of_excess(a, b) <= risk) return Shift::slower;
  if (stats::chance_of_excess(b, a) <= risk) return Shift::faster;
  constexpr double rise_that_matters = 0.02;
  return stats::share_of(b) - stats::share_of(a) > rise_that_matters ? Shift::undecided
                                                                     : Shift::same;
}

void conclude(PairComparison& pair, const CompareRule& rule) {
  const auto any = [&](Shift verdict) {
    return std::ranges::any_of(pair.changes,
                               [&](const Change& c) { return c.gates && c.verdict == verdict; });
  };
  // Speech that does not stall has no ratio, and then the count of stalls has settled it.
  bool same = any(Shift::same) || (pair.counts_stalls && !rule.gates.empty());
  for (const Change& change : pair.changes) {
    if (change.verdict != Shift::undecided ||
        !(needed_for_same(change, rule) || change.looks_worse))
      continue;
    same = false;
    pair.requests_needed = std::max(pair.requests_needed, change.requests_needed);
  }
  if (any(Shift::slower) || pair.failures == Shift::slower || pair.slow_requests == Shift::slower) {
    pair.verdict = Shift::slower;
  } else if (!pair.looks_worse() && (same || any(Shift::faster))) {
    pair.verdict = any(Shift::faster) ? Shift::faster : Shift::same;
  }
  if (pair.verdict != Shift::undecided) pair.requests_needed.reset();
}

// While one target is measured, the other is not. Where their freezes overlap, each thus
// hides a part of the other's, and their tails differ for no reason of their own.
bool rests_on_overlapping_stalls(const PairComparison& pair, const ComparedSide& before,
                                 const ComparedSide& after) {
  const Conditions& conditions = before.info.conditions;
  const auto median_moved = [&](const Change& change) {
    return change.gates && change.figure.percent == 50 && change.verdict == pair.verdict;
  };
  return (pair.verdict == Shift::slower || pair.verdict == Shift::faster) &&
         pair.failures != Shift::slower && before.run == after.run && conditions.interleaved &&
         !conditions.open_loop() && std::ranges::none_of(pair.changes, median_moved) &&
         results::stalls_follow_each_other(before.observations, after.observations);
}

// Did only the side that the verdict favours have it too easy, in a figure that decides it?
// Prompts that were cached on both sides also hide a slower prefill.
bool rests_on_easier_replies(const PairComparison& pair, const ComparedSide& before,
                             const ComparedSide& after) {
  const bool slower = pair.verdict == Shift::slower;
  if (pair.verdict == Shift::undecided || (slower && pair.failures == Shift::slower)) return false;
  const auto favours = [&](const Change& change) {
    const auto was_easy = [&](const ComparedSide& side) {
      return results::replies_are_optimistic({change.figure.metric}, side.info.conditions,
                                             side.observations);
    };
    if (slower) return was_easy(before) && !was_easy(after);
    return was_easy(after) &&
           (!was_easy(before) || results::replies_are_optimistic(
                                     {Metric::ttft}, after.info.conditions, after.observations));
  };
  bool any_easy = false;
  for (const Change& change : pair.changes) {
    if (!change.gates || (slower && change.verdict != Shift::slower)) continue;
    if (slower && !favours(change)) return false;
    any_easy = any_easy || favours(change);
  }
  return any_easy;
}

// The default schedule follows the target's speed, so two of those are alike.
bool had_a_lighter_load(const ComparedSide& side, const ComparedSide& other) {
  const Conditions& own = side.info.conditions;
  const Conditions& others = other.info.conditions;
  if (!side.info.is_own_load() || !other.info.is_own_load() || (own.scheduled && others.scheduled))
    return false;
  if (!own.open_loop() && !others.open_loop()) return own.concurrency < others.concurrency;
  if (own.open_loop() == others.open_loop() && own.rate == others.rate) return false;
  const auto rate = [](const results::Observations& seen) {
    return static_cast<double>(seen.requests()) / std::max(to_ms(seen.span()), 1.0);
  };
  return rate(side.observations) < 0.9 * rate(other.observations);
}

std::optional<Withheld> reason_to_withhold(const PairComparison& pair, const ComparedSide& before,
                                           const ComparedSide& after, const CompareRule& rule) {
  const auto overloaded = [](const ComparedSide& side) {
    return results::client_strain(side.observations).overloaded;
  };
  if (after.observations.succeeded() > 0 && (overloaded(before) || overloaded(after)))
    return Withheld::client_overloaded;
  for (const Conditions* conditions : {&before.info.conditions, &after.info.conditions}) {
    if (conditions->sampled && results::is_traced(*conditions)) return Withheld::sampled;
  }
  if (rests_on_overlapping_stalls(pair, before, after)) return Withheld::stalls_overlap;
  if (rests_on_easier_replies(pair, before, after)) return Withheld::easier_replies;
  if (pair.verdict == Shift::slower || pair.verdict == Shift::undecided) return std::nullopt;
  if (had_a_lighter_load(after, before)) return Withheld::lighter_load;
  // These endings drop the requests that were still open, which are the slow ones.
  for (const StopReason ending :
       {StopReason::interrupted, StopReason::backlog, StopReason::partial}) {
    if (after.info.ending == ending && after.info.ended_early()) return Withheld::cut_short;
  }
  // A measurement that is still deciding when to end is unfinished too.
  if (!rule.until_decided) {
    const bool killed = after.info.ending == StopReason::unfinished && after.info.is_own_load();
    return killed ? std::optional(Withheld::cut_short) : std::nullopt;
  }
  if (after.observations.requests() < CompareRule::least_requests) return Withheld::too_few;
  if (period_of(before, after) < CompareRule::least_period) return Withheld::too_brief;
  return std::nullopt;
}

PairComparison compare_as_measured(const ComparedSide& before, const ComparedSide& after,
                                   const CompareRule& rule, double share_of_risk) {
  const auto side = [](const ComparedSide& of) {
    return PairComparison::Side{of.run,
                                of.info.conditions,
                                of.observations.requests() + of.strays.count,
                                of.observations.failed(),
                                of.observations.unfinished() + of.strays.count,
                                of.where};
  };
  PairComparison pair{.before = side(before), .after = side(after)};
  std::vector<MetricSeries> all = series_in_both(before.observations, after.observations);
  const bool together = measured_together(before, after);
  for (MetricSeries& series : all) {
    if (together) break;
    series.drift = rule.drift.value_or(0);
    if (!rule.drift) allow_for_drift(pair, series, before, after);
  }
  add_changes(pair, all, rule, share_of_risk);
  add_slow_requests(pair, all, before, after, rule, slow_risk * share_of_risk);
  pair.failures = failure_shift(before, after, failures_risk * share_of_risk);
  conclude(pair, rule);
  return pair;
}

// A verdict must hold even if the unfinished tasks of the side that it favours are its slowest.
void allow_for_unfinished(PairComparison& pair, const ComparedSide& before,
                          const ComparedSide& after, const CompareRule& rule,
                          double share_of_risk) {
  const bool slower = pair.verdict == Shift::slower;
  if (pair.verdict == Shift::undecided || (slower ? pair.before : pair.after).unfinished == 0)
    return;
  ComparedSide worst = slower ? before : after;
  worst.observations.count_unfinished_as_slowest(worst.strays.count, worst.strays.longest_ms);
  const Shift verdict =
      compare_as_measured(slower ? worst : before, slower ? after : worst, rule, share_of_risk)
          .verdict;
  if (!slower && verdict == Shift::same) pair.verdict = verdict;
  // With so many, the p95 is among them, and nothing bounds it.
  const bool tail_unknown = !slower && 20 * pair.after.unfinished > pair.after.requests;
  if (verdict != pair.verdict || tail_unknown) pair.withheld = Withheld::unfinished;
}

void add_stage_changes(PairComparison& pair, const ComparedSide& before, const ComparedSide& after,
                       const CompareRule& rule) {
  const auto earlier = before.observations.stages().shares();
  const auto later = after.observations.stages().shares();
  if (!earlier || !later) return;
  double margin = rule.tolerance;
  for (const Change& change : pair.changes) margin = std::max(margin, change.drift);
  pair.stages = stage_changes(*earlier, *later, margin);
  if (pair.verdict == Shift::slower) return;
  for (StageChange& stage : pair.stages) stage.mean.slower = stage.tail.slower = false;
}

}  // namespace

bool PairComparison::looks_worse() const {
  return failures == Shift::undecided || slow_requests == Shift::undecided ||
         std::ranges::any_of(changes, &Change::looks_worse);
}

bool PairComparison::tail_in_doubt() const {
  return slow_requests == Shift::undecided ||
         std::ranges::any_of(changes, [](const Change& change) {
           return change.far_worse && change.figure.percent > 50;
         });
}

std::optional<Figure> PairComparison::missing_gate(const CompareRule& rule) const {
  for (const Figure& gate : rule.gates) {
    if (gate.metric == Metric::stall && counts_stalls) continue;
    if (!changes.empty() && std::ranges::count(changes, gate, &Change::figure) == 0) return gate;
  }
  return std::nullopt;
}

Medians medians_of(const results::Observations& observations) {
  Medians medians;
  for (const Metric metric : compared_metrics) {
    if (const auto median = stats::median(series_of(observations, metric)))
      medians[metric] = *median;
  }
  return medians;
}

Duration period_of(const ComparedSide& before, const ComparedSide& after) {
  const auto& a = before.observations.samples();
  const auto& b = after.observations.samples();
  if (a.empty() || b.empty()) return {};
  return std::max(a.back().started_at, b.back().started_at) -
         std::min(a.front().started_at, b.front().started_at);
}

PairComparison compare_pair(const ComparedSide& before, const ComparedSide& after,
                            const CompareRule& rule, double share_of_risk) {
  PairComparison pair = compare_as_measured(before, after, rule, share_of_risk);
  pair.withheld = reason_to_withhold(pair, before, after, rule);
  if (!pair.withheld) allow_for_unfinished(pair, before, after, rule, share_of_risk);
  if (pair.withheld) {
    pair.verdict = Shift::undecided;
    pair.requests_needed.reset();
  }
  add_stage_changes(pair, before, after, rule);
  return pair;
}

}  // namespace tokenpace::compare
