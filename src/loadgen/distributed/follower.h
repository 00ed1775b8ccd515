#pragma once
// The main loop of every rank other than 0.

#include <span>
#include <vector>

#include "loadgen/distributed/settings.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::distributed {

// How a rank other than 0 ended.
struct RankExit {
  std::optional<Error> error;
  bool joined = false;  // rank 0 knows of it, and so will miss it
  // What may never have reached rank 0.
  std::vector<ResultInfo> results;
  std::vector<Record> records;
};

// Sends its share of whatever rank 0 measures, until rank 0 dismisses it or is lost. Throws Error,
// but only before it has joined.
RankExit follow(const Settings& settings, std::span<const loadgen::BenchmarkSpec> plan);

}  // namespace tokenpace::distributed
