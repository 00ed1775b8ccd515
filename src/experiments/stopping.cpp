#include "experiments/stopping.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnosis.h"
#include "analysis/load_checks.h"
#include "analysis/verdict.h"

namespace tokenpace {
namespace {

constexpr Duration quick_look = 25s;
constexpr Duration quick_answer_by = 30s;
constexpr std::int64_t quick_requests = 100;
constexpr Duration longest_wait_for_a_verdict = 10min;
constexpr Duration shortest_open_loop = 10s;
constexpr Duration patience_with_failure = 20s;

// Every caller's first request meets an emptier server than its later ones do, so a verdict waits
// for a few rounds. Ten at least also give the table something to show.
std::int64_t fewest_to_judge(const Conditions& conditions) {
  return std::max<std::int64_t>(10, 3 * conditions.callers());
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
  // An open loop needs time for a backlog to show.
  const bool settled =
      !conditions.rate ||
      elapsed >= from_ms(conditions.ramp_ms) +
                     std::max(shortest_open_loop, 3 * observations.mean_duration());
  const bool loaded = settled && reached_full_load(conditions, observations);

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
  if (settled && conditions.capacity_role && backlog_growth(conditions, observations))
    result.stop = Ending::decided;
  const bool quota_bound = observations.met_quota() || (judgement.verdict == Verdict::pass &&
                                                        held_back(conditions, observations));
  if (enough && quota_bound) result.stop = Ending::undecidable;
  // A hiccup of this machine fades as requests add up; an overload that lasts does not.
  if (result.stop && client_strain(observations).overloaded) {
    result.stop =
        elapsed >= patience_with_failure ? std::optional(Ending::undecidable) : std::nullopt;
  }
  return result;
}

void cap_first_look(Conditions& conditions) {
  constexpr std::int64_t quick_tasks = 20;
  constexpr Duration quick_look_at_tasks = 2min;
  const bool tasks = conditions.has_tasks();
  conditions.stop = StopRule::quick;
  conditions.max_duration_ms = to_ms(tasks ? quick_look_at_tasks : quick_look) + conditions.ramp_ms;
  std::int64_t most = std::max(tasks ? quick_tasks : quick_requests, 5 * conditions.callers());
  if (conditions.rate) most = INT64_MAX;
  // A first look at the user's own prompts repeats none.
  most = std::min(most, conditions.prompt_count.value_or(most));
  if (most < INT64_MAX) (tasks ? conditions.max_tasks : conditions.max_requests) = most;
}

void cap_wait_for_a_verdict(Conditions& conditions, const Budget& budget) {
  const Clause& strictest = *std::ranges::max_element(budget.clauses, {}, &Clause::percentile);
  // At the allowed rate: 1,000 requests for a p95 clause. A search has many points to pay for, so
  // it stops each at 400, or 1,000 at p99.
  double misses = 50;
  if (conditions.capacity_role) misses = strictest.percentile < 99 ? 20 : 10;
  const double seconds_of_arrivals = conditions.capacity_role ? 30 : 60;
  std::int64_t most = std::llround(misses / strictest.allowed_miss_rate());
  const bool of_tasks = std::ranges::count(budget.clauses, Metric::task, &Clause::metric) > 0;
  if (!of_tasks) most /= conditions.steps.value_or(conditions.turns.value_or(1));
  most = std::max<std::int64_t>({most, (conditions.has_tasks() ? 5 : 20) * conditions.callers(),
                                 std::llround(conditions.rate.value_or(0) * seconds_of_arrivals)});
  conditions.stop = StopRule::decided;
  (conditions.has_tasks() ? conditions.max_tasks : conditions.max_requests) = most;
  conditions.max_duration_ms = to_ms(longest_wait_for_a_verdict) + (2 * conditions.ramp_ms);
}

}  // namespace

void choose_stop_rule(Conditions& conditions, const std::optional<Budget>& budget) {
  constexpr std::int64_t idle_requests = 5;
  const bool limited =
      conditions.max_requests || conditions.max_tasks || conditions.max_duration_ms;
  conditions.stop = StopRule::fixed;
  if (limited) return;
  if (conditions.idle_ms) {
    (conditions.has_tasks() ? conditions.max_tasks : conditions.max_requests) = idle_requests;
    return;
  }
  if (budget) {
    cap_wait_for_a_verdict(conditions, *budget);
  } else {
    cap_first_look(conditions);
  }
  // A cap on requests could be spent before the last caller has started.
  if (conditions.ramp_ms > 0) conditions.max_requests = conditions.max_tasks = std::nullopt;
}

Duration default_timeout(const std::optional<Budget>& budget) {
  Duration timeout = 2min;
  for (const Clause& clause : budget.value_or(Budget{}).clauses) {
    if (clause.metric != Metric::tps && clause.metric != Metric::task)
      timeout = std::max(timeout, 2 * from_ms(clause.limit));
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
  } else if (conditions.stop_on_fail && budget) {
    if (verdict_outlook(conditions, *budget, observations, elapsed).stop == Ending::decided &&
        judge(*budget, observations, stats::Looks::repeated).verdict == Verdict::fail) {
      result.stop = Ending::decided;
    }
  } else if (conditions.stop == StopRule::quick && elapsed > 0s && !conditions.rate &&
             !conditions.has_tasks()) {
    // Start no request that would end after the answer is due.
    const Duration next = observations.requests() > 0 ? observations.mean_duration() : elapsed;
    if (preparation + elapsed + next > quick_answer_by + from_ms(conditions.ramp_ms))
      result.stop = Ending::limit;
  }
  std::optional<std::int64_t> most = conditions.max_requests;
  if (!most && conditions.max_tasks && conditions.steps)
    most = *conditions.max_tasks * *conditions.steps;
  if (most)
    result.requests_expected = std::min(*most, result.requests_expected.value_or(INT64_MAX));
  return result;
}

}  // namespace tokenpace
