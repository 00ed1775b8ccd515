#pragma once
// Runs `pick`, for that command and for `demo`.
#include <optional>
#include <string>
#include <vector>

#include "cli/bench_flags.h"
#include "cli/evaluation_flags.h"
#include "commands/pick/ranking.h"

namespace tokenpace::cli {

struct PickFlags {
  BenchFlags bench;
  pick::PickRule rule;
  std::vector<std::string> runs;
  EvaluationFlags evaluation;
  std::optional<std::string> router;
  bool published = false;
};

ExitStatus run_pick(PickFlags flags);

}  // namespace tokenpace::cli
