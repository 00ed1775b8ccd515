#pragma once
// Reads an engine's /metrics before and after each result that has the server to itself.

#include <functional>
#include <optional>

#include "llm/dialect/engine_metrics.h"
#include "loadgen/runner/benchmark_spec.h"
#include "results/summary/summary.h"

namespace tokenpace::loadgen {

class MetricsReader {
 public:
  // A `page` with no path is at /metrics.
  MetricsReader(const Target& page, net::Route route, std::function<bool()> interrupted);
  // On the target's own host. A hosted one is not asked.
  static MetricsReader beside(const TargetState& target_state, std::function<bool()> interrupted);

  void require();  // Throws Error unless the page is an engine's.
  void begin(const ResultInfo& info);
  void end(results::ResultSummary& result);

 private:
  llm::EngineTotals read();

  net::HttpRequest request_;
  net::Route route_;
  std::function<bool()> interrupted_;
  bool absent_ = false;
  std::optional<std::string> engine_;
  std::optional<llm::EngineTotals> before_;
};

}  // namespace tokenpace::loadgen
