#pragma once
// The interface to the other processes that share the load of each result.

#include <memory>
#include <optional>

#include "loadgen/generator/load.h"
#include "loadgen/generator/plan.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

class Coordinator {
 public:
  Coordinator() = default;
  virtual ~Coordinator() = default;
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  struct PreparedLoad {
    std::unique_ptr<Load> load;
    std::optional<Record> failure;  // in its place: why one of them can send nothing
  };
  // Has them calibrate, and adds to `info` what they found. Throws Error.
  virtual PreparedLoad prepare_ranks(const BenchmarkSpec& spec, ResultInfo& info, LoadPlan own,
                                     SharedLimits shared_limits) = 0;
};

}  // namespace tokenpace::loadgen
