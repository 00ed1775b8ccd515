#pragma once
// --eval and its flags, for the commands that grade answers. Throws Error.
#include <optional>
#include <string>
#include <vector>

#include "cli/bench_flags.h"
#include "loadgen/runner/evaluator.h"
#include "loadgen/workload/grading.h"

namespace tokenpace::cli {

struct EvaluationFlags {
  std::optional<loadgen::Grader> grader;
  std::optional<std::string> judge, column;
  std::optional<std::int64_t> answer_tokens;

  std::vector<Flag> flags(BenchFlags& bench);
  // Once all are parsed. With no --prompts, --prompt-column is for the cases.
  void settle(BenchFlags& bench);
};

struct Evaluations {
  Evaluations(const EvaluationFlags& flags, const BenchFlags& bench);

  std::vector<OpenTarget> judges;
  std::optional<loadgen::Evaluator> evaluator;  // absent without --eval
};

}  // namespace tokenpace::cli
