#include "commands/common/evaluations.h"

#include <utility>

namespace tokenpace::inline commands {

void EvaluationOptions::settle(BenchOptions& bench) {
  if (!bench.eval && (grader || judge || answer_tokens)) {
    throw Error("--grader, --judge and --eval-tokens have no meaning without --eval.",
                "Add that, or leave them out.");
  }
  if (bench.eval && !bench.prompts)
    column = std::exchange(bench.conditions.prompt_column, std::nullopt);
}

Evaluations::Evaluations(const EvaluationOptions& options, const BenchOptions& bench) {
  constexpr std::int64_t usual_answer_tokens = 512;
  if (!bench.eval) return;
  // The flags that name a model or its price are the candidates'.
  const TargetOptions judge_flags{
      .config = bench.target.config, .prices = bench.target.prices, .trust = bench.target.trust};
  if (options.judge) judges = open_targets({*options.judge}, judge_flags, {}, !bench.dry_run);
  evaluator.emplace(loadgen::read_eval_file(
                        *bench.eval, options.column,
                        options.judge && !options.grader ? loadgen::Grader::judge : options.grader),
                    judges.empty() ? nullptr : judges.front().target_state.get(),
                    options.answer_tokens.value_or(usual_answer_tokens));
}

}  // namespace tokenpace::inline commands
