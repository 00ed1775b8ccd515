#pragma once
#include <functional>
#include <memory>
#include <optional>

#include "commands/tune/engine.h"
#include "commands/tune/launch_workload.h"
#include "loadgen/runner/evaluator.h"

namespace tokenpace::tune {

struct Address {
  std::string variant;
  std::uint16_t port = 0;
  std::optional<std::string> model;
  bool greedy = false;  // so that a wrong answer is the variant's doing, and not chance
};

struct Rig {
  const Variants& variants;
  const Turns& turns;
  loadgen::Examiner* examiner = nullptr;
  std::optional<double> min_quality;

  std::function<std::unique_ptr<loadgen::Subject>(const Address&)> subject_at;
  std::function<results::ResultSummary(loadgen::Measurement)> measure;
  Interrupted interrupted;
};

// Starts a variant, measures it and stops it. What it says is void where we were interrupted
// meanwhile. Throws Error.
Launch launch(const Order& order, const Rig& rig);

}  // namespace tokenpace::tune
