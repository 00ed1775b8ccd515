#pragma once
// The options of `bench`, which the other measuring commands share.
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "commands/common/targets.h"
#include "model/run.h"

namespace tokenpace::inline commands {

constexpr std::size_t most_sweep_points = 256;

struct BenchOptions {
  std::vector<std::string> targets;
  TargetOptions target;
  Conditions conditions;  // those that the flags set directly

  // Each of these is a list to sweep over, and empty where the flag was not given.
  std::vector<std::int64_t> concurrency, batch_size;
  std::vector<double> rate;
  std::vector<std::string> input_tokens, output_tokens, cache, connections;
  std::vector<Duration> idle;

  std::optional<std::int64_t> reasoning_allowance;
  Duration ramp{};
  std::optional<Duration> duration, timeout;
  std::optional<std::string> prompts, trace, window, eval, audio;
  std::optional<std::int64_t> sample_rate, dimensions;
  bool no_stream = false;
  bool no_tools = false;
  bool capacity = false;
  std::optional<double> up_to;

  std::optional<double> max_cost;
  bool dry_run = false;
  bool yes = false;

  std::vector<std::string> tags;
  std::optional<std::string> records, html, db;
  bool json = false;

  std::vector<std::string> measuring;  // the flags given that only a measurement can use

  [[nodiscard]] std::array<std::size_t, 8> list_sizes() const {
    return {concurrency.size(), rate.size(),        input_tokens.size(), output_tokens.size(),
            cache.size(),       connections.size(), idle.size(),         batch_size.size()};
  }
  [[nodiscard]] std::vector<OpenTarget> open_targets() const {  // Throws Error.
    return commands::open_targets(targets, target, conditions.seed, !dry_run);
  }
};

// These throw Error. The first is for a command that is to measure nothing, `instead`.
void refuse_measuring_flags(const BenchOptions& options, std::string_view instead,
                            const std::vector<std::string>& but = {});
void refuse_sweeps(const BenchOptions& options, std::string_view command);

// With --steps, makes the budget's limit on a whole reply one on a whole task.
void hold_tasks_to_the_budget(BenchOptions& options);

// Throws Error where some flags contradict others, or would be ignored.
void check_together(const BenchOptions& options);

}  // namespace tokenpace::inline commands
