#include "experiments/stopping.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnosis.h"
#include "analysis/verdict.h"

namespace tokenpace {
namespace {

constexpr Duration quick_look = 25s;
constexpr Duration quick_answer_by = 30s;
constexpr std::int64_t quick_requests = 100;
constexpr Duration longest_wait_for_a_verdict = 10min;
constexpr double misses_at_the_cap = 50;  // at the allowed rate: 1,000 requests for a p95 clause
constexpr Duration patience_with_failure = 20s;

// Every caller's first request meets an emptier server than its later ones do, so a verdict waits
// for a few rounds. Ten at least also give the table something to show.
std::int64_t fewest_to_judge(const Conditions& conditions) {
  return std::max<std::int64_t>(10, 3 * conditions.concurrency);
}

bool nothing_can_succeed(const Conditions& conditions, const Observations& observations) {
  if (observations.succeeded() > 0 || observations.failed() < fewest_to_judge(conditions))
    return false;
  return std::ranges::all_of(observations.failures(),
                             [](const Failure& failure) { return is_lasting(cause_of(failure)); });
}

// More requests cannot settle a clause that no reply has a figure for.
bool beyond_deciding(const Judgement& judgement) {
  return std::ranges::any_of(judgement.clauses,
                             [](const auto& c) { return c.verdict == Verdict::pass; }) &&
         std::ranges::all_of(judgement.clauses, [](const ClauseVerdict& clause) {
           return clause.verdict == Verdict::pass || clause.requests == 0;
         });
}

Outlook verdict_outlook(const Conditions& conditions, const Budget& budget,
                        const Observations& observations, Duration elapsed) {
  const Judgement judgement = judge(budget, observations, stats::Looks::repeated);
  const std::int64_t fewest = fewest_to_judge(conditions);
  const bool enough = std::ssize(observations.samples()) >= fewest;
  const bool loaded = reached_full_load(conditions, observations);

  Outlook result{.requests_expected = fewest};
  if (judgement.verdict == Verdict::undecided) {
    const ClauseVerdict& deciding = judgement.clauses[judgement.deciding];
    const auto needed =
        deciding.requests > 0 ? deciding.requests_needed : judgement.clauses.back().requests_needed;
    result.requests_expected = std::max(fewest, needed.value_or(INT64_MAX));
    if (enough && loaded && beyond_deciding(judgement)) result.stop = Ending::undecidable;
  } else if (judgement.verdict == Verdict::pass ? enough && loaded
                                                : enough || elapsed >= patience_with_failure) {
    result.stop = Ending::decided;
  }
  // A hiccup of this machine fades as requests add up; an overload that lasts does not.
  if (result.stop && client_strain(observations).overloaded) {
    result.stop =
        elapsed >= patience_with_failure ? std::optional(Ending::undecidable) : std::nullopt;
  }
  return result;
}

}  // namespace

void choose_stop_rule(Conditions& conditions, const std::optional<Budget>& budget) {
  if (conditions.max_requests || conditions.max_duration_ms) {
    conditions.stop = StopRule::fixed;
  } else if (!budget) {
    conditions.stop = StopRule::quick;
    conditions.max_requests = std::max(quick_requests, 5 * conditions.concurrency);
    conditions.max_duration_ms = to_ms(quick_look) + conditions.ramp_ms;
  } else {
    const Clause& strictest = *std::ranges::max_element(budget->clauses, {}, &Clause::percentile);
    conditions.stop = StopRule::decided;
    conditions.max_requests =
        std::max<std::int64_t>(std::llround(misses_at_the_cap / strictest.allowed_miss_rate()),
                               20 * conditions.concurrency);
    conditions.max_duration_ms = to_ms(longest_wait_for_a_verdict) + (2 * conditions.ramp_ms);
  }
  // A cap on requests could be spent before the last caller has started.
  if (conditions.stop != StopRule::fixed && conditions.ramp_ms > 0) conditions.max_requests.reset();
}

Duration default_timeout(const std::optional<Budget>& budget) {
  Duration timeout = 2min;
  for (const Clause& clause : budget.value_or(Budget{}).clauses) {
    if (clause.metric != Metric::tps) timeout = std::max(timeout, 2 * from_ms(clause.limit));
  }
  return timeout;
}

Outlook outlook(const Conditions& conditions, const std::optional<Budget>& budget,
                const Observations& observations, Duration elapsed, Duration preparation) {
  Outlook result;
  if (nothing_can_succeed(conditions, observations)) {
    result.stop = Ending::failing;
  } else if (conditions.stop == StopRule::decided && budget) {
    result = verdict_outlook(conditions, *budget, observations, elapsed);
  } else if (conditions.stop == StopRule::quick && elapsed > 0s) {
    // Start no request that would end after the answer is due.
    const Duration next = observations.requests() > 0 ? observations.mean_duration() : elapsed;
    if (preparation + elapsed + next > quick_answer_by + from_ms(conditions.ramp_ms))
      result.stop = Ending::limit;
  }
  if (conditions.max_requests) {
    result.requests_expected =
        std::min(*conditions.max_requests, result.requests_expected.value_or(INT64_MAX));
  }
  return result;
}

}  // namespace tokenpace
