#pragma once
// Runs `pick`, for that command and for `demo`.
#include <optional>
#include <string>
#include <vector>

#include "commands/common/bench_options.h"
#include "commands/common/evaluations.h"
#include "commands/pick/ranking.h"

namespace tokenpace::pick {

struct PickOptions {
  BenchOptions bench;
  PickRule rule;
  std::vector<std::string> runs;
  EvaluationOptions evaluation;
  std::optional<std::string> router;
  bool published = false;
};

ExitStatus run_pick(PickOptions options);

}  // namespace tokenpace::pick
