#pragma once
// Runs one result, from its calibration to its summary.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "loadgen/runner/coordinator.h"
#include "loadgen/runner/requests.h"
#include "loadgen/runner/stopping.h"
#include "results/summary/progress.h"
#include "results/summary/summary.h"

namespace tokenpace::loadgen {

// All are called on the thread that drives the runner.
struct Observer {
  std::function<void(const ResultInfo&)> on_start;  // the conditions are settled
  std::function<void(std::vector<Record>)> on_records;
  std::function<void(const results::Progress&)> on_progress;
  std::function<bool()> interrupted;
};

// What the results of one run share.
struct RunContext {
  Observer observer;
  CostLimiter cost_limiter{std::nullopt};
  std::atomic<std::int64_t> next_id = 0;
  std::int64_t next_result = 0;
  Coordinator* coordinator = nullptr;  // under --cluster
};

// Its load runs in rounds, so that several runners can take turns. Throws Error.
class BenchmarkRunner {
 public:
  // Calibrates. Where that shows that no request can succeed, its failure is the one record.
  BenchmarkRunner(BenchmarkSpec spec, RunContext& context);
  BenchmarkRunner(const BenchmarkRunner&) = delete;
  BenchmarkRunner& operator=(const BenchmarkRunner&) = delete;

  void start_round(std::optional<std::int64_t> tasks);
  // Collects the requests that have ended, waiting up to `patience`. True once the round is over.
  bool poll(Duration patience);

  // Its load has paused, and its next round is one of stall probes.
  [[nodiscard]] bool paused() const { return paused_ && !ended(); }
  [[nodiscard]] bool ended() const { return info_.ending != StopReason::unfinished; }
  [[nodiscard]] const Conditions& conditions() const { return info_.conditions; }
  [[nodiscard]] double share_done() const;  // of its limits
  [[nodiscard]] results::Progress progress() const;
  void note(Warning warning) { info_.notes.push_back(std::move(warning)); }
  results::ResultSummary finish();

 private:
  void prepare();
  [[nodiscard]] SharedLimits shared_limits() const;
  bool poll_probes(Duration patience);
  void take(std::vector<Record> records);
  void settle_ending(const PollResult& polled);

  BenchmarkSpec spec_;
  TargetState& target_state_;
  RunContext& context_;
  ResultInfo info_;
  std::optional<Budget> budget_;
  llm::CallSettings call_;
  std::optional<RequestMaker> requests_;
  std::unique_ptr<Load> load_, probes_;
  results::Observations observations_;
  StopDecision ahead_;
  Duration preparation_{};
  Instant look_at_;
  std::optional<Duration> elapsed_;
  std::int64_t in_flight_ = 0, tasks_begun_ = 0, reach_ = 0, recorded_ = 0, silent_in_a_row_ = 0;
  std::int64_t recorded_before_probes_ = 0, probes_recorded_ = 0;
  bool paused_ = false;
  bool held_ = false;
  bool graded_enough_ = false;
  bool stopping_ = false;
  bool cancelled_ = false;
};

}  // namespace tokenpace::loadgen
