#pragma once
// The options of `compare`, and the function that runs it.
#include "commands/common/bench_options.h"
#include "commands/compare/pair_comparison.h"

namespace tokenpace::compare {

struct CompareOptions {
  BenchOptions bench;
  CompareRule rule;
  bool markdown = false;
};

ExitStatus run_compare(CompareOptions& options);

}  // namespace tokenpace::compare
