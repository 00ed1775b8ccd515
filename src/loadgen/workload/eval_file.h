#pragma once
// Reads an evaluation file: prompts, each with the answer that it expects.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loadgen/workload/grading.h"
#include "loadgen/workload/prompt_file.h"

namespace tokenpace::loadgen {

struct EvalFile {
  std::shared_ptr<const PromptFile> prompts;
  std::vector<EvalCase> cases;  // in the prompts' order
};

// A row's own grader overrides `grader`, which overrides a guess from its answer. Throws Error.
EvalFile read_eval_file(const std::string& path, const std::optional<std::string>& column,
                        std::optional<Grader> grader);

}  // namespace tokenpace::loadgen
