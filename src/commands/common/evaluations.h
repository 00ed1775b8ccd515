#pragma once
// --eval and its options, for the commands that grade answers. Throws Error.
#include <optional>
#include <string>
#include <vector>

#include "commands/common/bench_options.h"
#include "loadgen/runner/evaluator.h"
#include "loadgen/workload/grading.h"

namespace tokenpace::inline commands {

struct EvaluationOptions {
  std::optional<loadgen::Grader> grader;
  std::optional<std::string> judge, column;
  std::optional<std::int64_t> answer_tokens;

  // Once all are parsed. With no --prompts, --prompt-column is for the cases.
  void settle(BenchOptions& bench);
};

struct Evaluations {
  Evaluations(const EvaluationOptions& options, const BenchOptions& bench);

  std::vector<OpenTarget> judges;
  std::optional<loadgen::Evaluator> evaluator;  // absent without --eval
};

}  // namespace tokenpace::inline commands
