#pragma once
#include <optional>
#include <string>
#include <vector>

#include "analysis/ranking.h"
#include "cli/bench_flags.h"
#include "cli/exam_flags.h"

namespace tokenpace::cli {

struct PickFlags {
  BenchFlags bench;
  PickRule rule;
  std::vector<std::string> runs;
  ExamFlags exam;
  std::optional<std::string> router;
  bool published = false;
};

ExitStatus run_pick(PickFlags flags);

}  // namespace tokenpace::cli
