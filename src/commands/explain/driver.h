#pragma once
// Runs `explain`, for that command and for `demo`.
#include <optional>
#include <string>

#include "commands/common/bench_options.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {

struct ExplainOptions {
  BenchOptions bench;
  std::optional<std::string> run, metrics_url, direct;
  double percentile = 95;
  results::RunSummary::Selection selection;  // of tasks

  [[nodiscard]] bool selects() const { return !selection.by.empty() || !selection.where.empty(); }
};

ExitStatus run_explain(ExplainOptions options);

}  // namespace tokenpace::explain
