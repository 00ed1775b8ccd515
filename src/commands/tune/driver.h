#pragma once
// The options of `tune`, and the functions that run it.
#include <optional>
#include <string>

#include "commands/common/evaluations.h"
#include "commands/tune/variants.h"

namespace tokenpace::tune {

struct TuneOptions {
  BenchOptions bench;
  EvaluationOptions evaluation;
  std::optional<std::string> recipe, folder;
  RecipeArguments given;
  std::optional<Objective> aim;
  std::optional<double> min_quality;
  std::optional<std::int64_t> rounds, leaders;
  std::optional<Duration> start_timeout;
  bool grid = false, resume = false, print = false;
};

ExitStatus run_tune(TuneOptions options);
// Once the options are checked: runs their search, and shows what it found.
ExitStatus run_search(const TuneOptions& options, Variants variants);

}  // namespace tokenpace::tune
