#pragma once
// Sends an evaluation's cases to targets, and grades their answers. Throws Error.

#include <functional>
#include <optional>

#include "loadgen/runner/benchmark_spec.h"
#include "loadgen/runner/prober.h"
#include "loadgen/workload/eval_file.h"

namespace tokenpace::loadgen {

class Evaluator {
 public:
  // `judge` may be null where no case needs one.
  Evaluator(EvalFile file, TargetState* judge, std::int64_t answer_tokens);

  // The evaluation for the target of `latency`. It ends early once even right answers to all the
  // remaining cases would be shown to fall short of `least_quality`.
  BenchmarkSpec evaluation_for(const BenchmarkSpec& latency, std::optional<double> least_quality);
  // What judging the answers of this many targets may take, for an estimate.
  [[nodiscard]] std::optional<BenchmarkSpec> judging(std::int64_t targets) const;

  [[nodiscard]] const EvalFile& file() const { return file_; }
  // "Grading 40 cases: 30 by contains, 10 by number."
  [[nodiscard]] std::string describe() const;

  // Makes sure that the judge answers, before anything is spent on the targets.
  void calibrate_judge(CostLimiter& cost_limiter, std::function<bool()> interrupted);

 private:
  std::optional<bool> ask_judge(const EvalCase& asked, const std::string& answer);

  EvalFile file_;
  std::int64_t answer_tokens_;
  BenchmarkSpec of_judge_;
  std::optional<Prober> prober_;
};

}  // namespace tokenpace::loadgen
