#pragma once
// Builds summaries for tests of rendering.

#include <string>
#include <vector>

#include "results/summary/summary.h"
#include "support/records.h"

namespace tokenpace {

// Sound requests, a second apart and all alike, of which the last few may fail.
struct MadeUpResult {
  std::string target = "t";
  double ttft_ms = 100;
  std::int64_t requests = 100, failures = 0;
  std::optional<std::string> budget = "ttft=500ms";
  std::int64_t concurrency = 1;

  [[nodiscard]] results::ResultSummary summary() const {
    const ResultInfo info{.conditions = {.target = target,
                                         .concurrency = concurrency,
                                         .output_tokens = 101,
                                         .budget = budget,
                                         .max_requests = requests,
                                         .timeout_ms = 120'000},
                          .ending = StopReason::limit};
    return results::summarise(info, observe(requests, [this](std::int64_t id) {
                                return id < requests - failures ? good_record(id, ttft_ms)
                                                                : failed_record(id);
                              }));
  }
};

inline results::RunSummary made_up_run(const std::vector<MadeUpResult>& results) {
  results::RunSummary run{
      .run = {.id = "r1", .source = "bench", .started_at = good_record(0).started_at}};
  for (const MadeUpResult& result : results) {
    run.results.push_back(result.summary());
    run.results.back().info.index = std::ssize(run.results) - 1;
  }
  return run;
}

}  // namespace tokenpace
