#pragma once
// Runs `explain`, for that command and for `demo`.
#include <optional>
#include <string>

#include "cli/bench_flags.h"

namespace tokenpace::cli {

struct ExplainFlags {
  BenchFlags bench;
  std::optional<std::string> run, metrics_url, direct;
  double percentile = 95;
};

ExitStatus run_explain(ExplainFlags flags);

}  // namespace tokenpace::cli
