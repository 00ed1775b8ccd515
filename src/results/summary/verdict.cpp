#include "results/summary/verdict.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "results/summary/clients_left.h"
#include "results/summary/findings.h"
#include "stats/clustering.h"

namespace tokenpace::results {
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
    case Metric::stall:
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

// Of a sample with a part that was not timed. A task took at least as long as what was seen of it.
bool is_left_open(const Sample& sample, const Clause& clause) {
  const double value = value_of(sample, clause.metric);
  if (clause.metric == Metric::task)
    return (std::isnan(value) ? sample.duration_ms : value) <= clause.limit;
  // No output comes before the first token.
  if (clause.metric == Metric::ttfo && sample.ttft_ms > clause.limit) return false;
  return std::isnan(value) && (clause.metric == Metric::ttft || clause.metric == Metric::ttfo ||
                               clause.metric == Metric::total || clause.metric == Metric::stall);
}

double miss_rate(const ClauseVerdict& clause) {
  const double hidden = clause.stalls.hidden_misses;
  return (static_cast<double>(clause.misses + clause.untimed) + hidden) /
         std::max(static_cast<double>(clause.requests) + hidden, 1.0);
}

bool heading_for_failure(const ClauseVerdict& clause) {
  return miss_rate(clause) > clause.clause.allowed_miss_rate();
}

// Each stall is one event, however many requests it held. Would so many of that size be rare at
// the allowed rate? It takes three, since fewer say little of their size.
bool stalls_fail(const ClauseVerdict& judged, double risk_of_failing) {
  const Stalls& stalls = judged.stalls;
  if (stalls.shared < 3) return false;
  const auto count = static_cast<double>(stalls.shared);
  const double requests = static_cast<double>(judged.requests) + stalls.hidden_misses;
  return stats::shows_rate_above(
      {.trials = requests * count / stalls.shared_misses, .misses = count},
      {judged.clause.allowed_miss_rate(), risk_of_failing / 2, stats::Looks::once});
}

// Then the failures would be all that was judged. Only the last step of a task has its time.
bool no_reply_has_the_figure(const Clause& clause, const std::deque<Sample>& samples) {
  bool any = false;
  for (const Sample& sample : samples) {
    if (!sample.fair || sample.status != Status::ok) continue;
    if (outcome_of(sample, clause) != Outcome::left_out) return false;
    any = true;
  }
  return any && clause.metric != Metric::task;
}

struct Tally {
  ClauseVerdict counts;
  std::int64_t judged = 0;  // also those that the clause leaves out
  std::int64_t surely_missed = 0, possibly_missed = 0;
};

Tally tally_of(const Clause& clause, const std::deque<Sample>& samples,
               const Conditions& conditions) {
  Tally tally{{.clause = clause}};
  std::vector<bool> missed;
  ClientsLeft clients_left(samples, clause);
  for (const Sample& sample : samples) {
    if (!sample.fair && !conditions.route) continue;
    const Outcome outcome = sample.fair ? outcome_of(sample, clause) : clients_left.next(sample);
    tally.judged += sample.fair || outcome != Outcome::left_out ? 1 : 0;
    if (outcome == Outcome::left_out) continue;
    tally.surely_missed += outcome == Outcome::missed ? 1 : 0;
    tally.possibly_missed += outcome != Outcome::met ? 1 : 0;
    if (outcome == Outcome::untimed) {
      ++tally.counts.untimed;
      tally.counts.clients_left += sample.fair ? 0 : 1;
    }
    missed.push_back(outcome == Outcome::missed ||
                     (outcome == Outcome::unclear && misses(sample, clause)));
  }
  tally.counts.requests = std::ssize(missed);
  tally.counts.misses = std::count(missed.begin(), missed.end(), true);
  tally.counts.cluster_size = stats::cluster_size(missed);
  return tally;
}

ClauseVerdict judge_clause(const Clause& clause, const std::deque<Sample>& samples,
                           const Conditions& conditions, stats::Looks looks,
                           double risk_of_failing) {
  const auto [counts, judged, surely, possibly] = tally_of(clause, samples, conditions);
  ClauseVerdict result = counts;
  const stats::RateTest to_pass{clause.allowed_miss_rate(), risk, looks};
  const stats::RateTest to_fail{clause.allowed_miss_rate(), risk_of_failing, looks};
  // Discounting for clusters may take a verdict away, never give one.
  const auto shows = [&](auto test, const stats::RateTest& terms, std::int64_t count,
                         double hidden = 0) {
    return std::ranges::all_of(std::array{1.0, result.cluster_size}, [&](double discount) {
      return test({.trials = (static_cast<double>(result.requests) + hidden) / discount,
                   .misses = (static_cast<double>(count) + hidden) / discount},
                  terms);
    });
  };
  if (shows(stats::shows_rate_above, to_fail, surely)) {
    result.verdict = Verdict::fail;
    return result;
  }
  result.stalls = find_stalls(samples, clause, conditions);
  const double hidden = result.stalls.hidden_misses;
  if (shows(stats::shows_rate_below, to_pass, possibly, hidden)) {
    result.verdict = Verdict::pass;
    return result;
  }
  // Where the load is not known, it may have been an open loop, which hides nothing.
  if (conditions.concurrency && stalls_fail(result, risk_of_failing)) {
    result.verdict = Verdict::fail;
    result.by_stalls = true;
    return result;
  }
  result.by_stalls = hidden >= 1 && (heading_for_failure(result) ||
                                     shows(stats::shows_rate_below, to_pass, possibly));
  result.blurred =
      shows(stats::shows_rate_below, to_pass, result.misses + result.untimed, hidden) ||
      shows(stats::shows_rate_above, to_fail, result.misses);
  if (result.by_stalls || result.lacks_timing()) return result;
  const auto needed =
      stats::trials_needed(miss_rate(result), heading_for_failure(result) ? to_fail : to_pass);
  if (needed && (result.requests > 0 || judged == 0)) {
    const double left_in =
        judged == 0 ? 1 : static_cast<double>(result.requests) / static_cast<double>(judged);
    result.requests_needed = std::max<std::int64_t>(
        std::llround(static_cast<double>(*needed) * result.cluster_size / left_in), judged + 1);
  }
  return result;
}

// Larger for the clause that better explains the verdict.
std::tuple<Verdict, bool, double> weight_of(const ClauseVerdict& clause) {
  if (clause.verdict != Verdict::undecided) {
    // Failed requests miss every clause, so where too many failed, that is the reason to report.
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

Judgement judge_samples(const Budget& budget, const std::deque<Sample>& samples,
                        const Conditions& conditions, stats::Looks looks) {
  // A pass needs every clause, so its risk is no more than one clause's. Any clause can fail the
  // budget, so they share the risk of that.
  const double risk_of_failing = risk / static_cast<double>(budget.clauses.size());
  Judgement judgement;
  for (const Clause& clause : budget.clauses) {
    judgement.clauses.push_back(
        no_reply_has_the_figure(clause, samples)
            ? ClauseVerdict{.clause = clause}
            : judge_clause(clause, samples, conditions, looks, risk_of_failing));
  }
  const auto deciding = std::ranges::max_element(judgement.clauses, {}, weight_of);
  judgement.deciding = deciding - judgement.clauses.begin();
  judgement.verdict = judgement.of_requests = deciding->verdict;
  judgement.requests_needed = deciding->requests_needed;
  return judgement;
}

// Was the server watched for long enough? Time between rounds, or in a pause, does not count.
bool covers_its_period(const Judgement& judgement, const Observations& observations,
                       const Conditions& conditions) {
  const Duration least = from_ms(conditions.min_period_ms.value_or(0));
  if (least == 0s) return true;
  if (conditions.scheduled || judgement.passes_by_probes()) return observations.period() >= least;
  return observations.span(observations.resumed_at()) >= least;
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
    case Metric::stall:
      return sample.stall_ms;
    case Metric::success:
      break;
  }
  return Sample::unknown;
}

Outcome outcome_of(const Sample& sample, const Clause& clause) {
  if (sample.status != Status::ok) return Outcome::missed;
  if (clause.metric == Metric::success) return sample.unfinished ? Outcome::untimed : Outcome::met;
  if (sample.untimed && is_left_open(sample, clause)) return Outcome::untimed;
  if (sample.untimed && clause.metric == Metric::task) return Outcome::missed;
  if (std::isnan(value_of(sample, clause.metric))) {
    // Only the last step of a task has its time.
    const bool may_lack = clause.metric == Metric::task || clause.metric == Metric::tpot ||
                          clause.metric == Metric::tps || clause.metric == Metric::gap ||
                          clause.metric == Metric::stall;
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

std::optional<bool> is_inside_budget(const Record& record, const Conditions& conditions,
                                     std::span<const Clause> clauses) {
  if (clauses.empty() || record.status == Status::cancelled ||
      (record.quota == QuotaHit::rate && refusals_are_own(conditions)))
    return std::nullopt;
  const Sample sample = sample_of(record);
  if (misses_any(sample, clauses)) return false;
  const auto is_open = [&](const Clause& clause) {
    return outcome_of(sample, clause) == Outcome::untimed;
  };
  return sample.untimed && std::ranges::any_of(clauses, is_open) ? std::nullopt
                                                                 : std::optional(true);
}

void withhold_optimistic_passes(Judgement& judgement,
                                const std::function<bool(const Clause&)>& optimistic) {
  for (std::size_t i = 0; i < judgement.clauses.size(); ++i) {
    ClauseVerdict& judged = judgement.clauses[i];
    if (judged.verdict != Verdict::pass || !optimistic(judged.clause)) continue;
    judged.optimistic = true;
    judged.verdict = Verdict::undecided;
    if (judgement.verdict != Verdict::pass) continue;
    judgement.verdict = judgement.of_requests = Verdict::undecided;
    judgement.deciding = i;
  }
}

Budget budget_for_probes(const Budget& budget) {
  Budget kept;
  for (Clause clause : budget.clauses) {
    if (clause.metric == Metric::tpot || clause.metric == Metric::tps) continue;
    if (clause.metric == Metric::gap || clause.metric == Metric::stall) continue;
    if (clause.metric == Metric::ttfo) clause.metric = Metric::ttft;
    if (clause.metric == Metric::task) clause.metric = Metric::total;
    kept.clauses.push_back(clause);
  }
  return kept;
}

Judgement judge(const Budget& budget, const Observations& observations, stats::Looks looks,
                const Conditions& conditions) {
  Judgement judgement = judge_samples(budget, observations.samples(), conditions, looks);
  withhold_optimistic_passes(judgement, [&](const Clause& clause) {
    return replies_are_optimistic(clause, conditions, observations);
  });
  if (conditions.min_period_ms > 0 && !observations.probes().empty()) {
    const Judgement probes = judge_samples(budget_for_probes(budget), observations.probes(),
                                           {.scheduled = true}, stats::Looks::repeated);
    judgement.probes = probes.clauses[probes.deciding];
    judgement.probe_findings =
        read_probes(budget, observations, from_ms(*conditions.min_period_ms));
  }
  if (judgement.fails_by_probes()) {
    judgement.verdict = Verdict::fail;
    judgement.requests_needed.reset();
  } else if (judgement.verdict == Verdict::pass &&
             !covers_its_period(judgement, observations, conditions)) {
    judgement.verdict = Verdict::undecided;
  }
  return judgement;
}

}  // namespace tokenpace::results
