#pragma once
// Connects a measurement to the store, the spend guard and the progress line.
#include <functional>
#include <string>
#include <vector>

#include "commands/common/bench_options.h"
#include "commands/common/page_file.h"
#include "commands/common/spend_guard.h"
#include "loadgen/runner/benchmark_runner.h"
#include "model/source.h"
#include "results/render/progress_line.h"
#include "store/writer.h"

namespace tokenpace::inline commands {

// Throws Error where the flags cannot make a run. Call it before anything is opened.
void check_flags(const BenchOptions& options);
PageFile page_file_for(const BenchOptions& options,
                       std::vector<std::string> runs = {});  // Throws Error.

// A run that a command is measuring: it guards the spend, shows progress and saves as it goes.
class LiveRun {
 public:
  // `plan` is the most that may be measured, and must outlive this. Throws Error.
  LiveRun(const BenchOptions& options, Source source, std::span<const loadgen::BenchmarkSpec> plan);
  ~LiveRun();
  LiveRun(const LiveRun&) = delete;
  LiveRun& operator=(const LiveRun&) = delete;

  // Before begin(): adds to a stored run, and makes none of its own.
  void resume(results::RunSummary stored, std::int64_t last_record_id);
  void lead(loadgen::Coordinator& coordinator) {
    session_.coordinator = &coordinator;
  }  // which must outlive this
  // Prints the estimate. False for --dry-run, which stops there; else the store is open.
  bool begin();
  // Interleaves them. The results returned are also in summary().
  std::span<const results::ResultSummary> measure(std::vector<loadgen::BenchmarkSpec> specs);
  // Reports what could not be saved, and gives the command's status where nothing overrides it.
  ExitStatus finish(ExitStatus status);

  [[nodiscard]] const results::RunSummary& summary() const { return summary_; }
  [[nodiscard]] loadgen::CostLimiter& cost_limiter() { return session_.cost_limiter; }

  bool logs_progress = true;            // where there is no terminal to redraw it on
  std::optional<Warning> unrun_points;  // what is left if the run stops at the next measure()
  std::function<void(const ResultInfo&)> on_start;  // once its conditions are settled
  std::function<void(const Record&)> on_record;
  std::function<void(results::ResultSummary&)> on_end;  // before it is saved

 private:
  void started(const ResultInfo& info);
  void show_error(const Record& record);
  void take(std::vector<Record> records);

  const BenchOptions& options_;
  SpendGuard guard_;
  results::RunSummary summary_;
  std::optional<store::Writer> writer_;
  results::ProgressLine line_;
  loadgen::RunContext session_;
  bool error_shown_ = false;
};

}  // namespace tokenpace::inline commands
