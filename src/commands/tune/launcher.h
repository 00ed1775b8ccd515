#pragma once
// One launch: starts a variant, measures it and stops it.
#include <memory>
#include <optional>

#include "commands/common/live_run.h"
#include "commands/tune/engine.h"
#include "commands/tune/launch_workload.h"
#include "loadgen/runner/evaluator.h"

namespace tokenpace::tune {

struct EngineAddress {
  std::string variant;
  std::uint16_t port = 0;
  std::optional<std::string> model;
  bool greedy = false;  // so that a wrong answer is the variant's doing, and not chance
};

struct LaunchSetup {
  const Variants& variants;
  const LaunchWorkload& workload;
  loadgen::Evaluator* evaluator = nullptr;
  std::optional<double> min_quality;
  const BenchOptions& bench;
  LiveRun& run;
};

std::unique_ptr<loadgen::TargetState> target_state_at(const EngineAddress& address,
                                                      const BenchOptions& bench);

// Starts a variant, measures it and stops it. What it says is void where we were interrupted
// meanwhile. Throws Error.
Launch launch(const LaunchRequest& request, const LaunchSetup& setup);

}  // namespace tokenpace::tune
