#pragma once
// Runs of the real verdict and stop rule on made-up endpoints whose true miss rate is known.

#include <array>
#include <cstdint>
#include <string>

#include "base/random.h"
#include "loadgen/runner/stopping.h"
#include "results/summary/verdict.h"
#include "support/records.h"

namespace tokenpace {

struct TrialPlan {
  double miss_rate = 0.05;
  double mean_burst = 0;      // misses in a row; 0 for independent ones
  int clauses = 1;            // up to 3, each missed at that rate on its own
  std::int64_t requests = 0;  // 0: stop once decided, looking after every request
};

struct TrialShares {
  double pass = 0, fail = 0, undecided = 0;
  double mean_requests = 0, mean_period_s = 0;

  void add(results::Verdict verdict, std::int64_t requests, int of_trials) {
    *std::array{&pass, &undecided, &fail}.at(static_cast<std::size_t>(verdict)) += 1.0 / of_trials;
    mean_requests += static_cast<double>(requests) / of_trials;
  }
};

class MissSource {
 public:
  MissSource(const TrialPlan& plan, std::uint64_t seed)
      : plan_(plan), random_(seed), missing_(random_.chance(plan.miss_rate)) {}

  bool next() {
    if (plan_.mean_burst == 0) return random_.chance(plan_.miss_rate);
    const double ends = 1 / plan_.mean_burst;
    const double starts = ends * plan_.miss_rate / (1 - plan_.miss_rate);
    missing_ = missing_ ? !random_.chance(ends) : random_.chance(starts);
    return missing_;
  }

 private:
  TrialPlan plan_;
  Random random_;
  bool missing_;
};

inline results::Verdict run_trial(const TrialPlan& plan, Random& seeds,
                                  results::Observations& observations) {
  const std::array texts{"ttft=300ms", "ttft=300ms,tps=100", "ttft=300ms,tps=100,gap=50ms"};
  const Budget budget = parse_budget(texts.at(plan.clauses - 1));
  Conditions conditions{.scheduled = true};
  if (plan.requests > 0) conditions.max_requests = plan.requests;
  loadgen::choose_stop_rule(conditions, budget);
  const auto looks = plan.requests > 0 ? stats::Looks::once : stats::Looks::repeated;

  std::array sources{MissSource(plan, seeds.next()), MissSource(plan, seeds.next()),
                     MissSource(plan, seeds.next())};
  std::array<double, 3> misses{};
  for (std::int64_t id = 0; id < conditions.max_requests; ++id) {
    Record record = good_record(id);
    bool could_stop = false;
    for (int clause = 0; clause < plan.clauses; ++clause) {
      if (sources.at(clause).next()) {
        ++misses.at(clause);
        if (clause == 0) record.ttft_ms = 400;
        if (clause == 1) record.tps = 50;
        if (clause == 2) record.max_gap_ms = 90;
      }
      // The full rule is stricter than this quick test, so it need not run where this says no.
      const stats::Evidence evidence{.trials = static_cast<double>(id + 1),
                                     .misses = misses.at(clause)};
      const stats::RateTest test{.looks = stats::Looks::repeated};
      could_stop = could_stop || (plan.requests == 0 && (stats::shows_rate_below(evidence, test) ||
                                                         stats::shows_rate_above(evidence, test)));
    }
    observations.add(record);
    if (could_stop && loadgen::decide_stop(conditions, budget, observations, 1s).stop) break;
  }
  return results::judge(budget, observations, looks, conditions).verdict;
}

inline TrialShares run_trials(const TrialPlan& plan, int trials, std::uint64_t seed) {
  Random seeds(seed);
  TrialShares shares;
  for (int trial = 0; trial < trials; ++trial) {
    results::Observations observations;
    const results::Verdict verdict = run_trial(plan, seeds, observations);
    shares.add(verdict, observations.requests(), trials);
  }
  return shares;
}

}  // namespace tokenpace
