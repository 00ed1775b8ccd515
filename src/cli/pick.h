#pragma once
#include <optional>
#include <string>
#include <vector>

#include "analysis/ranking.h"
#include "cli/bench_flags.h"
#include "workload/grading.h"

namespace tokenpace::cli {

struct PickFlags {
  BenchFlags bench;
  PickRule rule;
  std::vector<std::string> runs;
  std::optional<Grader> grader;
  std::optional<std::string> judge, column, router;
  std::optional<std::int64_t> answer_tokens;
  bool published = false;
};

ExitStatus run_pick(PickFlags flags);

}  // namespace tokenpace::cli
