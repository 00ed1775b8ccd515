#include "cli/evaluation_flags.h"

#include <utility>

namespace tokenpace::cli {

std::vector<Flag> EvaluationFlags::flags(BenchFlags& bench) {
  return {{"--eval", "FILE", "Grade answers against this file of prompts and\nexpected answers",
           text_into(bench.eval)},
          {"--grader", "NAME",
           "exact, contains, regex, number, choice, label, json,\npromptfoo or judge (default: "
           "chosen from the expected\nanswers)",
           choice_into(grader)},
          {"--judge", "TARGET", "The model that grades the answers", text_into(judge)},
          {"--eval-tokens", "N", "The most tokens in each answer (default 512)",
           count_into(answer_tokens, 1, loadgen::Lengths::most_tokens)}};
}

void EvaluationFlags::settle(BenchFlags& bench) {
  if (!bench.eval && (grader || judge || answer_tokens)) {
    throw Error("--grader, --judge and --eval-tokens have no meaning without --eval.",
                "Add that, or leave them out.");
  }
  if (bench.eval && !bench.prompts)
    column = std::exchange(bench.conditions.prompt_column, std::nullopt);
}

Evaluations::Evaluations(const EvaluationFlags& flags, const BenchFlags& bench) {
  constexpr std::int64_t usual_answer_tokens = 512;
  if (!bench.eval) return;
  // The flags that name a model or its price are the candidates'.
  const TargetFlags judge_flags{
      .config = bench.target.config, .prices = bench.target.prices, .trust = bench.target.trust};
  if (flags.judge) judges = open_targets({*flags.judge}, judge_flags, {}, !bench.dry_run);
  evaluator.emplace(
      loadgen::read_eval_file(*bench.eval, flags.column,
                              flags.judge && !flags.grader ? loadgen::Grader::judge : flags.grader),
      judges.empty() ? nullptr : judges.front().target_state.get(),
      flags.answer_tokens.value_or(usual_answer_tokens));
}

}  // namespace tokenpace::cli
