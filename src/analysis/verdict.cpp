#include "analysis/verdict.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "stats/clustering.h"

namespace tokenpace {
namespace {

constexpr double risk = 0.05;

bool meets(double value, const Clause& clause) {
  return clause.metric == Metric::tps ? value >= clause.limit : value <= clause.limit;
}

// The best and the worst that a figure can really have been. Late reads only ever make a token
// look later, which may lengthen or shorten the spaces between tokens.
std::pair<double, double> bounds_of(const Sample& sample, Metric metric) {
  const double value = value_of(sample, metric);
  const double lag = sample.read_lag_ms;
  const double first_lag = sample.timing_uncertain ? lag : 0;
  const double span = sample.total_ms - sample.ttft_ms;
  const double shortest = std::max(span - lag, 1e-9) / span;
  const double longest = (span + first_lag) / span;
  switch (metric) {
    case Metric::total:
    case Metric::task:
      return {value - lag, value};
    case Metric::gap:
      return {value - lag, value + first_lag};
    case Metric::tpot:
      return {value * shortest, value * longest};
    case Metric::tps:
      return {value / shortest, value / longest};
    default:
      return {value - first_lag, value};
  }
}

double miss_rate(const ClauseVerdict& clause) {
  return static_cast<double>(clause.misses) /
         static_cast<double>(std::max<std::int64_t>(clause.requests, 1));
}

bool heading_for_failure(const ClauseVerdict& clause) {
  return miss_rate(clause) > clause.clause.allowed_miss_rate();
}

ClauseVerdict judge_clause(const Clause& clause, const Observations& observations,
                           stats::Looks looks, double risk_of_failing) {
  std::vector<bool> missed;
  std::int64_t surely = 0;
  std::int64_t possibly = 0;
  const std::size_t judged = observations.judged();
  for (const Sample& sample : observations.samples()) {
    if (!sample.fair) continue;
    const Outcome outcome = outcome_of(sample, clause);
    if (outcome == Outcome::left_out) continue;
    surely += outcome == Outcome::missed ? 1 : 0;
    possibly += outcome != Outcome::met ? 1 : 0;
    missed.push_back(outcome != Outcome::met && misses(sample, clause));
  }
  ClauseVerdict result{.clause = clause,
                       .requests = std::ssize(missed),
                       .misses = std::count(missed.begin(), missed.end(), true),
                       .cluster_size = stats::cluster_size(missed)};

  const stats::RateTest to_pass{clause.allowed_miss_rate(), risk, looks};
  const stats::RateTest to_fail{clause.allowed_miss_rate(), risk_of_failing, looks};
  // Discounting for clusters may take a verdict away, never give one.
  const auto shows = [&](auto test, const stats::RateTest& terms, std::int64_t count) {
    return std::ranges::all_of(std::array{1.0, result.cluster_size}, [&](double discount) {
      return test({.trials = static_cast<double>(result.requests) / discount,
                   .misses = static_cast<double>(count) / discount},
                  terms);
    });
  };
  if (shows(stats::shows_rate_below, to_pass, possibly)) {
    result.verdict = Verdict::pass;
  } else if (shows(stats::shows_rate_above, to_fail, surely)) {
    result.verdict = Verdict::fail;
  } else {
    result.blurred = shows(stats::shows_rate_below, to_pass, result.misses) ||
                     shows(stats::shows_rate_above, to_fail, result.misses);
    const auto needed =
        stats::trials_needed(miss_rate(result), heading_for_failure(result) ? to_fail : to_pass);
    if (needed && (result.requests > 0 || judged == 0)) {
      const double left_in =
          judged == 0 ? 1 : static_cast<double>(result.requests) / static_cast<double>(judged);
      result.requests_needed = std::max<std::int64_t>(
          std::llround(static_cast<double>(*needed) * result.cluster_size / left_in),
          static_cast<std::int64_t>(judged) + 1);
    }
  }
  return result;
}

// Larger for the clause that better explains the verdict.
std::tuple<Verdict, bool, double> weight_of(const ClauseVerdict& clause) {
  if (clause.verdict != Verdict::undecided) {
    // Failed requests miss every clause, so where too many failed, that is the story.
    const bool failures =
        clause.verdict == Verdict::fail && clause.clause.metric == Metric::success;
    return {clause.verdict, failures, miss_rate(clause) / clause.clause.allowed_miss_rate()};
  }
  // One failure settles a budget, but a pass waits for the slowest clause.
  const auto needed =
      static_cast<double>(clause.requests_needed.value_or(std::numeric_limits<int>::max()));
  const bool failing = heading_for_failure(clause);
  return {clause.verdict, failing, failing ? -needed : needed};
}

}  // namespace

double value_of(const Sample& sample, Metric metric) {
  switch (metric) {
    case Metric::ttft:
      return sample.ttft_ms;
    case Metric::ttfo:
      return sample.ttfo_ms;
    case Metric::tpot:
      return sample.tpot_ms;
    case Metric::total:
      return sample.total_ms;
    case Metric::gap:
      return sample.max_gap_ms;
    case Metric::tps:
      return sample.tps;
    case Metric::task:
      return sample.task_ms;
    case Metric::success:
      break;
  }
  return Sample::unknown;
}

Outcome outcome_of(const Sample& sample, const Clause& clause) {
  if (sample.status != Status::ok) return Outcome::missed;
  if (clause.metric == Metric::success) return Outcome::met;
  if (std::isnan(value_of(sample, clause.metric))) {
    // Only the last step of a task has its time.
    const bool may_lack = clause.metric == Metric::task || clause.metric == Metric::tpot ||
                          clause.metric == Metric::tps || clause.metric == Metric::gap;
    return may_lack ? Outcome::left_out : Outcome::missed;
  }
  if (sample.read_lag_ms == 0)
    return meets(value_of(sample, clause.metric), clause) ? Outcome::met : Outcome::missed;
  const auto [best, worst] = bounds_of(sample, clause.metric);
  if (meets(worst, clause)) return Outcome::met;
  return meets(best, clause) ? Outcome::unclear : Outcome::missed;
}

bool misses(const Sample& sample, const Clause& clause) {
  const Outcome outcome = outcome_of(sample, clause);
  return outcome == Outcome::missed ||
         (outcome == Outcome::unclear && !meets(value_of(sample, clause.metric), clause));
}

bool misses_any(const Sample& sample, std::span<const Clause> clauses) {
  return std::ranges::any_of(clauses, [&](const Clause& clause) { return misses(sample, clause); });
}

Judgement judge(const Budget& budget, const Observations& observations, stats::Looks looks) {
  // A pass needs every clause, so its risk is no more than one clause's. Any clause can fail the
  // budget, so they share the risk of that.
  const double risk_of_failing = risk / static_cast<double>(budget.clauses.size());
  Judgement judgement;
  for (const Clause& clause : budget.clauses) {
    judgement.clauses.push_back(judge_clause(clause, observations, looks, risk_of_failing));
  }
  const auto deciding = std::ranges::max_element(judgement.clauses, {}, weight_of);
  judgement.deciding = deciding - judgement.clauses.begin();
  judgement.verdict = deciding->verdict;
  judgement.requests_needed = deciding->requests_needed;
  return judgement;
}

}  // namespace tokenpace
