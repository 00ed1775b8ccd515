#pragma once
// Runs `plan`.
#include <optional>
#include <string>
#include <vector>

#include "commands/common/bench_options.h"
#include "commands/plan/plan.h"

namespace tokenpace::plan {

struct PlanOptions {
  BenchOptions bench;  // of the probe, which is its one target
  std::vector<std::string> runs, measured, versus;
  std::optional<std::string> route;
  Question question;
};

ExitStatus run_plan(PlanOptions options);

}  // namespace tokenpace::plan
