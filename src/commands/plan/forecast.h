#pragma once
// Turns simulations into forecasts with intervals, verdicts, and the replicas that a budget needs.
#include <map>
#include <optional>
#include <vector>

#include "commands/plan/simulation.h"
#include "results/summary/distribution.h"
#include "results/summary/verdict.h"

namespace tokenpace::plan {

struct Forecast {
  Scenario scenario;
  // Their intervals are of 90%. Where `vague`, the intervals are all that is known.
  results::Distribution ttft_ms, total_ms;
  bool vague = false;
  bool overloaded = false;
  std::optional<results::Verdict> verdict;
  std::optional<double> usd_per_request;
  double failed_share = 0, cached_share = 0, hit_share = 0, hedged_share = 0;
};

// The model's figures for a load that was measured, beside the real ones.
struct Reproduction {
  std::string load;
  std::int64_t requests = 0;
  results::Distribution ttft_ms, total_ms;  // as measured
  Forecast forecast;

  [[nodiscard]] bool is_close() const;
};

struct Needed {
  std::optional<std::int64_t> replicas;   // the likeliest number; absent where it cannot be told
  std::optional<std::int64_t> low, high;  // no fewer can do, and so many surely will
  bool unknown = false;                   // it was not forecast at all
};

class Forecaster {
 public:
  static constexpr std::int64_t most_replicas = 4'096;
  static constexpr double least_scale = 1.0 / 16, most_scale = 256;

  // The traffic and the model must outlive it.
  Forecaster(const Traffic& traffic, const ServerModel& model, std::vector<Clause> clauses)
      : traffic_(traffic), model_(model), clauses_(std::move(clauses)) {}

  // Plays a measured load as it was. A model that misses widens every later interval.
  Reproduction reproduce(const Traffic& measured, std::string load);

  Forecast forecast(const Scenario& scenario);
  Needed replicas_needed(Scenario scenario);
  // The largest scale that meets the budget: the likeliest, or a bound where slots are not known.
  std::optional<double> headroom(Scenario scenario);
  bool may_take_more(Scenario scenario);  // Would it, if it had more slots than were seen in use?

  static bool can_judge(const Clause& clause);

 private:
  enum class Lean : std::uint8_t { quick, hopeful, likely, slow };

  const Simulated& simulated(const Scenario& scenario, Lean lean);
  [[nodiscard]] Assumptions assumptions_for(Lean lean) const;
  stats::Interval interval_of(const Scenario& scenario, double Outcome::* figure, double percent,
                              bool with_failures);
  results::Distribution distribution_for(const Scenario& scenario, double Outcome::* figure);
  bool meets(const Scenario& scenario, Lean lean);
  results::Verdict verdict_on(const Scenario& scenario);

  const Traffic& traffic_;
  const ServerModel& model_;
  std::vector<Clause> clauses_;
  std::vector<double> misfits_;  // logarithms of a forecast median over the measured one
  std::map<std::tuple<double, std::int64_t, std::vector<Change>, bool, Lean>, Simulated> done_;
};

}  // namespace tokenpace::plan
