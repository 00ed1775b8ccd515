#pragma once
// Estimates what a run will cost, and asks before a costly one.
#include <span>

#include "commands/common/bench_options.h"
#include "loadgen/runner/spend.h"

namespace tokenpace::inline commands {

std::string_view example_price(Api api);  // for a message that asks for --price

// Says what a paid run will take before it is sent, and asks where that is much. Throws Error.
class SpendGuard {
 public:
  SpendGuard(const BenchOptions& options, std::span<const loadgen::BenchmarkSpec> specs);

  void print_dry_run() const;
  // Call it first, and again whenever calibration may have found that requests take more.
  void check();

 private:
  void check_limit() const;

  const BenchOptions& options_;
  std::span<const loadgen::BenchmarkSpec> specs_;
  double shown_tokens_ = 0;
};

}  // namespace tokenpace::inline commands
