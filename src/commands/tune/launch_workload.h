#pragma once
// The requests that `tune` sends in each launch of the engine.
#include <optional>

#include "commands/tune/search.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::tune {

// What is sent in each launch, and how long that will take. All the variants of a round meet the
// same lengths, arrivals and prompts of the user's, and each round has its own.
class LaunchWorkload {
 public:
  // `usual` is the user's workload, with a seed.
  LaunchWorkload(loadgen::BenchmarkSpec usual, std::optional<double> up_to, const SearchPlan& plan,
                 const LaunchHistory& history);

  // It goes to `target_state`. Where its conditions have a capacity_role, it starts a search.
  [[nodiscard]] loadgen::BenchmarkSpec spec(const Launch& launch,
                                            loadgen::TargetState& target_state) const;

  [[nodiscard]] std::optional<Duration> users_timeout() const { return usual_.timeout; }

  [[nodiscard]] double highest_load() const { return highest_load_; }

  // Nothing until a launch has worked.
  [[nodiscard]] std::optional<Duration> time_for(const WorkLeft& work) const;

 private:
  [[nodiscard]] const Launch* pilot() const;
  [[nodiscard]] bool users_limits() const;
  [[nodiscard]] Conditions at_load_for(SearchStage stage) const;
  [[nodiscard]] std::int64_t size(SearchStage stage) const;  // in tasks, where there are any

  loadgen::BenchmarkSpec usual_;
  double highest_load_;
  const SearchPlan& plan_;
  const LaunchHistory& history_;
};

// Where the user's own limits leave the finals too few requests for any pass.
std::optional<Warning> too_few_to_pass(const Conditions& conditions, const SearchPlan& plan);

}  // namespace tokenpace::tune
