#pragma once
// Calibrates one target, and sends its probes.
#include <functional>
#include <future>
#include <optional>

#include "llm/client/call.h"
#include "loadgen/generator/cost_limiter.h"
#include "loadgen/runner/benchmark_spec.h"
#include "loadgen/runner/requests.h"

namespace tokenpace::watch {

// Sends one target's probes, each on a connection that is opened for it beforehand. While it
// calibrates, it must be left alone.
class ProbeSender {
 public:
  explicit ProbeSender(loadgen::BenchmarkSpec spec);

  // In USD, for the next step: what it is likely to need, and the most that it should be given.
  struct Need {
    double likely = 0, most = 0;
  };
  Need need();  // Throws Error.

  struct Outcome {
    std::optional<Record> record;    // absent after calibration, or where the money did not suffice
    std::optional<ResultInfo> info;  // where calibration has settled it afresh
    double spent_usd = 0;            // at most
    bool refused = false;            // for want of money
  };
  struct Options {
    std::optional<double> max_usd;
    WallTime wall;
    std::function<bool()> interrupted;
    std::function<void(const llm::CallProgress&)> on_progress;
    bool strict = false;  // what calibration finds wrong is an Error, and no record
    bool alone = true;    // no probe is open
  };
  // After need(). It calibrates until the target has once answered.
  [[nodiscard]] bool calibrates_next() const { return !next_; }
  // May a probe be sent while another is open?
  [[nodiscard]] bool can_overlap() const { return target_state_.met; }
  // On a thread of its own. Its outcome goes to settle().
  std::future<Outcome> start(Options options);
  void settle(const Outcome& outcome, double set_aside_usd);

 private:
  Outcome calibrate(loadgen::CostLimiter& cost_limiter, const llm::CallSettings& call,
                    const Options& options);
  std::optional<Record> probe(loadgen::Task task, loadgen::CostLimiter& cost_limiter,
                              const llm::CallSettings& call, const Options& options) const;

  loadgen::BenchmarkSpec spec_;
  loadgen::TargetState& target_state_;
  llm::CallSettings call_;
  std::optional<loadgen::RequestMaker> requests_;
  std::optional<loadgen::Task> next_;
  double calibration_room_ = 4;  // for retries, as a multiple of its likely cost
  double margin_ = 1;            // by which its needs have proved greater than their bounds
};

}  // namespace tokenpace::watch
