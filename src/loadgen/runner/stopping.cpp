#include "loadgen/runner/stopping.h"

#include <algorithm>
#include <cmath>

#include "results/summary/diagnosis.h"
#include "results/summary/load_checks.h"
#include "results/summary/verdict.h"

namespace tokenpace::loadgen {
namespace {

constexpr Duration quick_look = 25s;
constexpr Duration quick_answer_by = 30s;
constexpr std::int64_t quick_requests = 100;
constexpr Duration longest_wait_for_a_verdict = 10min;
constexpr Duration longest_wait_on_a_schedule = 15min;
constexpr Duration shortest_open_loop = 10s;
constexpr Duration patience_with_failure = 20s;

// Each virtual user's first request meets an emptier server than its later ones do, so a verdict
// waits for a few requests from each. Ten at least also give the table something to show.
std::int64_t fewest_to_judge(const Conditions& conditions) {
  return std::max<std::int64_t>(10, 3 * conditions.virtual_users());
}

bool nothing_can_succeed(const Conditions& conditions, const results::Observations& observations) {
  if (observations.succeeded() > 0 || observations.failed() < fewest_to_judge(conditions))
    return false;
  return std::ranges::all_of(observations.failures(), [](const results::Failure& failure) {
    return results::is_lasting(results::cause_of(failure));
  });
}

// More requests cannot settle a clause that no reply has a figure for, or only too good a one.
bool beyond_deciding(const results::Judgement& judgement) {
  return std::ranges::any_of(judgement.clauses,
                             [](const auto& c) { return c.verdict == results::Verdict::pass; }) &&
         std::ranges::all_of(judgement.clauses, [](const results::ClauseVerdict& clause) {
           return clause.verdict == results::Verdict::pass || clause.requests == 0 ||
                  clause.optimistic;
         });
}

// The requests since the load began, or resumed after its pause.
struct LoadPeriod {
  std::int64_t requests = 0;
  Duration length{};
};

LoadPeriod latest_period(const results::Observations& observations) {
  const auto& samples = observations.samples();
  const std::size_t first = observations.resumed_at();
  if (first == samples.size()) return {};
  return {.requests = static_cast<std::int64_t>(samples.size() - first),
          .length = samples.back().started_at - samples[first].started_at};
}

// Has this period met the full load? An open loop that queues is watched for the whole minimum
// period, since a backlog that grows slowly takes that long to show.
bool period_may_end(const Conditions& conditions, const results::Observations& observations) {
  const auto [requests, length] = latest_period(observations);
  if (requests < std::max<std::int64_t>(5, conditions.virtual_users())) return false;
  if (!conditions.rate) return true;
  if (results::is_queueing(conditions, observations))
    return to_ms(length) >= conditions.min_period_ms.value_or(0);
  return length >= std::max(shortest_open_loop / 2, observations.mean_duration());
}

// A load that would pass well inside the period is sent in two halves, with probes between them.
// After a ramp it cannot be resumed as it was.
bool should_pause(const Conditions& conditions, const results::Judgement& judgement,
                  const results::Observations& observations) {
  if (!(conditions.min_period_ms > 0) || conditions.scheduled || conditions.ramp_ms > 0 ||
      judgement.probes)
    return false;
  // Probes can show a freeze that virtual users cannot tell from slow requests.
  if (judgement.clauses[judgement.deciding].by_stalls) return true;
  const double share_watched = to_ms(observations.span()) / *conditions.min_period_ms;
  const bool flawless =
      std::ranges::all_of(judgement.clauses, [](const results::ClauseVerdict& clause) {
        return clause.requests > 0 && clause.misses == 0 && clause.stalls.count == 0;
      });
  const bool half_way =
      flawless && 2 * std::ssize(observations.samples()) >= judgement.requests_needed.value_or(0);
  return (judgement.of_requests == results::Verdict::pass ? share_watched < 1
                                                          : half_way && share_watched < 0.5) &&
         period_may_end(conditions, observations);
}

// A queue that is stable can rise for some seconds, so only a steep one is believed at once.
bool backlog_is_certain(const Conditions& conditions, const results::Observations& observations,
                        double ms_per_s) {
  constexpr double steep_ms_per_s = 200;
  const Duration length = latest_period(observations).length;
  return !(conditions.min_period_ms > 0) || length >= shortest_pass / 2 ||
         (ms_per_s >= steep_ms_per_s && length >= shortest_open_loop / 2);
}

StopDecision decide_verdict_stop(const Conditions& conditions, const Budget& budget,
                                 const results::Observations& observations, Duration elapsed) {
  const results::Judgement judgement =
      results::judge(budget, observations, stats::Looks::repeated, conditions);
  const std::int64_t fewest = fewest_to_judge(conditions);
  const bool enough = std::ssize(observations.samples()) >= fewest;
  // An open loop needs time for a backlog to show.
  const bool settled =
      !conditions.rate ||
      elapsed >= from_ms(conditions.ramp_ms) +
                     std::max(shortest_open_loop, 3 * observations.mean_duration());
  const bool loaded = settled && results::reached_full_load(conditions, observations);
  const std::optional<double> backlog = results::backlog_growth(conditions, observations);

  StopDecision result{.requests_expected = fewest};
  if (judgement.verdict == results::Verdict::fail) {
    if (enough || judgement.probes || elapsed >= patience_with_failure)
      result.stop = StopReason::decided;
  } else if (enough && loaded && judgement.of_requests == results::Verdict::undecided &&
             beyond_deciding(judgement)) {
    result.stop = StopReason::undecidable;
  } else if (backlog) {
    if (settled && backlog_is_certain(conditions, observations, *backlog))
      result.stop = StopReason::decided;
  } else if (judgement.verdict == results::Verdict::pass) {
    if (enough && loaded && period_may_end(conditions, observations))
      result.stop = StopReason::decided;
  } else {
    result.pause = should_pause(conditions, judgement, observations);
  }
  if (judgement.of_requests == results::Verdict::undecided) {
    const results::ClauseVerdict& deciding = judgement.clauses[judgement.deciding];
    const auto needed =
        deciding.requests > 0 ? deciding.requests_needed : judgement.clauses.back().requests_needed;
    result.requests_expected = std::max(fewest, needed.value_or(INT64_MAX));
  }
  const bool quota_bound =
      observations.met_quota() || (judgement.of_requests == results::Verdict::pass &&
                                   results::held_back(conditions, observations));
  if (enough && quota_bound) result.stop = StopReason::undecidable;
  // A hiccup of this machine fades as requests add up; an overload that lasts does not.
  if (result.stop && results::client_strain(observations).overloaded) {
    result.stop =
        elapsed >= patience_with_failure ? std::optional(StopReason::undecidable) : std::nullopt;
  }
  return result;
}

// How many of a budget's samples one task, or lone request, gives.
std::int64_t samples_in_a_task(const Conditions& conditions, const Budget& budget) {
  if (budget.limits_tasks()) return 1;
  return conditions.steps.value_or(conditions.turns.value_or(1));
}

void cap_first_look(Conditions& conditions) {
  constexpr std::int64_t quick_tasks = 20;
  constexpr Duration quick_look_at_tasks = 2min;
  const bool tasks = conditions.has_tasks();
  conditions.stop = StopRule::quick;
  conditions.max_duration_ms = to_ms(tasks ? quick_look_at_tasks : quick_look) + conditions.ramp_ms;
  std::int64_t most =
      std::max(tasks ? quick_tasks : quick_requests, 5 * conditions.virtual_users());
  if (conditions.rate) most = INT64_MAX;
  // A quick run repeats none of the user's own prompts.
  most = std::min(most, conditions.prompt_count.value_or(most));
  if (most < INT64_MAX) (tasks ? conditions.max_tasks : conditions.max_requests) = most;
}

void cap_wait_for_a_verdict(Conditions& conditions, const Budget& budget) {
  const Clause& strictest = strictest_clause(budget);
  conditions.min_period_ms = conditions.min_period_ms.value_or(to_ms(shortest_pass));
  // At the allowed rate: 1,000 requests for a p95 clause. A search has many points to pay for, so
  // it stops each at 400, or 1,000 at p99.
  double misses = 50;
  if (conditions.capacity_role) misses = strictest.percentile < 99 ? 20 : 10;
  const double seconds_of_arrivals = conditions.min_period_ms > 0 ? 90 : 30;
  std::int64_t most = std::llround(misses / strictest.allowed_miss_rate());
  most /= samples_in_a_task(conditions, budget);
  most =
      std::max<std::int64_t>({most, (conditions.has_tasks() ? 5 : 20) * conditions.virtual_users(),
                              std::llround(conditions.rate.value_or(0) * seconds_of_arrivals)});
  conditions.stop = StopRule::decided;
  (conditions.has_tasks() ? conditions.max_tasks : conditions.max_requests) = most;
  conditions.max_duration_ms =
      to_ms(conditions.scheduled ? longest_wait_on_a_schedule : longest_wait_for_a_verdict) +
      (2 * conditions.ramp_ms);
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
  // A cap on requests could be spent before the last virtual user has started.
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

Duration schedule_interval(const Conditions& conditions, const Budget& budget) {
  const std::int64_t samples =
      stats::trials_needed(0, {.allowed = strictest_clause(budget).allowed_miss_rate(),
                               .looks = stats::Looks::repeated})
          .value_or(1);
  const std::int64_t gaps = (samples - 1) / samples_in_a_task(conditions, budget);
  return from_ms(conditions.min_period_ms.value_or(0)) / std::max<std::int64_t>(gaps, 1);
}

ScheduleRule probe_schedule(const Conditions& conditions, const Budget& budget,
                            const results::Observations& observations, std::uint64_t seed) {
  constexpr Duration closest = 200ms;
  // Close enough that a stall which would matter holds two of them.
  const Duration step = std::max(results::slack_of(budget, observations) / 3, closest);
  const Duration interval = schedule_interval({.min_period_ms = conditions.min_period_ms},
                                              results::budget_for_probes(budget));
  return {.interval = std::min(step, interval),
          .longest_silence = step,
          .longest_pause = step,
          .longest_reply = step,
          .seed = seed,
          .most_open = static_cast<std::size_t>(
              std::clamp<std::int64_t>(conditions.concurrency.value_or(64), 2, 64))};
}

StopDecision decide_stop(const Conditions& conditions, const std::optional<Budget>& budget,
                         const results::Observations& observations, Duration elapsed,
                         Duration preparation) {
  StopDecision result;
  if (nothing_can_succeed(conditions, observations)) {
    result.stop = StopReason::failing;
  } else if (conditions.stop == StopRule::decided && budget) {
    result = decide_verdict_stop(conditions, *budget, observations, elapsed);
  } else if (conditions.stop_on_fail && budget) {
    if (decide_verdict_stop(conditions, *budget, observations, elapsed).stop ==
            StopReason::decided &&
        results::judge(*budget, observations, stats::Looks::repeated, conditions).verdict ==
            results::Verdict::fail) {
      result.stop = StopReason::decided;
    }
  } else if (conditions.stop == StopRule::quick && elapsed > 0s && !conditions.rate &&
             !conditions.has_tasks()) {
    // Start no request that would end after the answer is due.
    const Duration next = observations.requests() > 0 ? observations.mean_duration() : elapsed;
    if (preparation + elapsed + next > quick_answer_by + from_ms(conditions.ramp_ms))
      result.stop = StopReason::limit;
  }
  std::optional<std::int64_t> most = conditions.max_requests;
  if (!most && conditions.max_tasks && conditions.steps)
    most = *conditions.max_tasks * *conditions.steps;
  if (most)
    result.requests_expected = std::min(*most, result.requests_expected.value_or(INT64_MAX));
  return result;
}

bool probes_are_decided(const Conditions& conditions, const Budget& budget,
                        const results::Observations& observations) {
  const results::Judgement judgement =
      results::judge(budget, observations, stats::Looks::repeated, conditions);
  return judgement.probes && judgement.probes->requests >= 10 &&
         (judgement.fails_by_probes() || judgement.passes_by_probes() ||
          judgement.probe_findings.state == results::ProbeFindings::State::stalling);
}

}  // namespace tokenpace::loadgen
