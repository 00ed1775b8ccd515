#pragma once
// The flags of `tune`, and the function that runs its search.
#include <optional>
#include <string>
#include <vector>

#include "cli/evaluation_flags.h"
#include "commands/tune/variants.h"

namespace tokenpace::cli {

struct TuneFlags {
  BenchFlags bench;
  EvaluationFlags evaluation;
  std::optional<std::string> recipe, folder;
  tune::RecipeArguments given;
  std::optional<tune::Objective> aim;
  std::optional<double> min_quality;
  std::optional<std::int64_t> rounds, leaders;
  std::optional<Duration> start_timeout;
  bool grid = false, resume = false, print = false;
};

// Runs the search that the flags ask for, and shows what it found. Throws Error.
ExitStatus run_search(const TuneFlags& flags, tune::Variants variants);

}  // namespace tokenpace::cli
