#pragma once
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/observations.h"
#include "core/budget.h"
#include "core/run.h"
#include "stats/ratio.h"

// Do two sets of requests really differ? docs/compare.md gives the method.
namespace tokenpace {

// In rising order of precedence, when the verdicts of several pairs are combined.
enum class Shift : std::uint8_t { same, faster, undecided, slower };
constexpr std::array<std::string_view, 4> names_of(Shift /*tag*/) {
  return {"same", "faster", "undecided", "slower"};
}

// For the token rate, p95 is the rate that 95% of requests reach.
struct Figure {
  Metric metric = Metric::ttft;
  int percent = 50;

  bool operator==(const Figure&) const = default;
};

// "ttft.p95", or "ttft" for all its percentiles. Throws Error.
std::vector<Figure> parse_figures(std::string_view text);
std::string figure_text(const Figure& figure);

struct CompareRule {
  double tolerance = 0.05;
  std::vector<Figure> gates;  // empty for the default
};

struct Change {
  Figure figure;
  stats::Ratio ratio;
  Shift verdict = Shift::undecided;
  bool gates = false;
  std::optional<std::int64_t> requests_needed;  // on each side
  bool bounded_only_alone = false;  // it has no interval, but would have as the one gate
};

struct ComparedSide {
  std::string run;
  ResultInfo info;
  Observations observations;
};

struct PairComparison {
  struct Side {
    std::string run;
    Conditions conditions;
    std::int64_t requests = 0, failed = 0;
  };
  Side before, after;
  std::vector<Change> changes;
  Shift failures = Shift::same;  // slower: more of them
  Shift verdict = Shift::undecided;
  std::optional<std::int64_t> requests_needed;
};

struct Comparison {
  CompareRule rule;
  std::vector<PairComparison> pairs;  // never empty
  std::vector<Warning> warnings;

  [[nodiscard]] const PairComparison& deciding() const;
};

// One result each is one pair; otherwise results pair up by their conditions. Throws Error where
// none do, or no request has a figure that was chosen to gate.
Comparison compare_results(const std::vector<ComparedSide>& before,
                           const std::vector<ComparedSide>& after, const CompareRule& rule);

}  // namespace tokenpace
