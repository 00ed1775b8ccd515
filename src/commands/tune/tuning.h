#pragma once
// The outcome of a search of an engine's settings. docs/reference/tune.md gives the rules.
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/tune/launch_history.h"

namespace tokenpace::tune {

enum class Objective : std::uint8_t { latency, throughput, capacity, quality };
constexpr std::array<std::string_view, 4> names_of(Objective /*tag*/) {
  return {"latency", "throughput", "capacity", "quality"};
}

struct TuneRule {
  Objective aim = Objective::latency;
  Metric latency_metric = Metric::ttfo;
  std::optional<double> min_quality;

  // What orders the finalists; under `quality`, those whose quality cannot be told apart.
  [[nodiscard]] LaunchMetric goal() const;
};

// A gain under 2% is not worth leaving the default for, however sure.
bool is_clear_gain(const std::optional<stats::Ratio>& ratio, LaunchMetric launch_metric);
// Would it matter enough for more rounds, if it were real?
bool is_worth_settling(const std::optional<stats::Ratio>& ratio, LaunchMetric launch_metric);
// Of an interval. Any leader may win, so they share 5%. Only one end can make a false winner, which
// leaves room for a second look.
double risk_in_finals(std::int64_t leaders);

enum class VariantOutcome : std::uint8_t { unfinished, finalist, outranked, dropped, failed };
constexpr std::array<std::string_view, 5> names_of(VariantOutcome /*tag*/) {
  return {"unfinished", "finalist", "outranked", "dropped", "failed"};
}

struct VariantResult {
  std::string name;
  std::vector<std::pair<std::string, std::string>> settings;  // each with its option
  std::string command;
  VariantOutcome outcome = VariantOutcome::unfinished;
};

struct SearchProgress {
  std::vector<VariantResult> variant_results;  // the default first
  std::optional<std::string> reference;  // the default, or the first to work where that did not
  bool finished = false;
};

using Effects = std::map<LaunchMetric, stats::Ratio>;  // over the reference

struct RankedVariant {
  VariantResult variant_result;
  std::int64_t place = 0;  // among the variants' results
  pick::Candidate candidate;
  std::int64_t launches = 0;
  std::optional<double> cold_start_ms, peak_mb, capacity;
  std::optional<Launch> failure;
  bool backlog = false;
  Effects screened, confirmed;

  [[nodiscard]] const std::string& name() const { return variant_result.name; }
};

struct Tuning {
  TuneRule rule;
  std::optional<std::string> reference;
  bool finished = false;
  std::vector<RankedVariant> ranked, undecided, excluded;
  std::vector<std::string> tied;  // with the winner
  bool clearly_better = false;    // is the winner, than the reference, by the objective?
  std::vector<Launch> launches;
  std::vector<Warning> warnings;

  [[nodiscard]] std::vector<const RankedVariant*> all() const;
  [[nodiscard]] const RankedVariant* find(const std::optional<std::string>& name) const;
  [[nodiscard]] const RankedVariant* winner() const {
    return ranked.empty() ? nullptr : ranked.data();
  }
};

Tuning tuning_of(const LaunchHistory& history, const SearchProgress& search_progress,
                 const TuneRule& rule);

}  // namespace tokenpace::tune
