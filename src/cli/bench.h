#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/target_flags.h"
#include "core/run.h"

namespace tokenpace::cli {

struct BenchFlags {
  std::vector<std::string> targets;
  TargetFlags target;
  Conditions conditions;
  std::optional<std::int64_t> output_tokens, reasoning_allowance;
  Duration ramp{};
  std::optional<Duration> duration, timeout;
  std::vector<std::string> tags;
  std::optional<std::string> records, db;
  bool json = false;
};

// `source` is the command that the run is stored under.
ExitStatus run_bench(const BenchFlags& flags, const std::string& source);

}  // namespace tokenpace::cli
