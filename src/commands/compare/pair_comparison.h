#pragma once
// Tests whether two sets of requests really differ. docs/design/compare.md gives the method.
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "commands/compare/drift.h"
#include "commands/compare/stage_changes.h"
#include "model/budget.h"
#include "model/run.h"
#include "results/summary/observations.h"
#include "results/summary/slow_requests.h"
#include "stats/ratio.h"

namespace tokenpace::compare {

// In rising order of precedence, when the verdicts of several pairs are combined.
enum class Shift : std::uint8_t { same, faster, undecided, slower };
constexpr std::array<std::string_view, 4> names_of(Shift /*tag*/) {
  return {"same", "faster", "undecided", "slower"};
}

inline constexpr std::array compared_metrics{Metric::ttft, Metric::ttfo, Metric::total,
                                             Metric::tpot, Metric::tps,  Metric::gap,
                                             Metric::task, Metric::stall};
inline constexpr std::array compared_percents{50, 95, 99};

// For the token rate, p95 is the rate that 95% of requests reach.
struct Figure {
  Metric metric = Metric::ttft;
  int percent = 50;

  bool operator==(const Figure&) const = default;
};

struct CompareRule {
  // What a comparison that chooses its own length must cover, to call a target no slower.
  static constexpr std::int64_t least_requests = 100;
  static constexpr Duration least_period = 1min;

  double tolerance = 0.05;
  std::vector<Figure> gates;    // empty for the default
  std::optional<double> drift;  // the user's, in place of what is learnt
  bool tolerance_given = false, until_decided = false;
};

struct Change {
  Figure figure;
  stats::Ratio ratio;
  Shift verdict = Shift::undecided;
  bool gates = false;
  std::optional<std::int64_t> requests_needed;  // on each side
  bool bounded_only_alone = false;  // it has no interval, but would have as the one gate
  double drift = 0;                 // that is allowed for
  bool may_be_drift = false;        // the runs differ, but no more than that explains
  bool looks_worse = false;         // undecided, and too much so for the pair to pass
  bool far_worse = false;           // by its size alone

  // Above 1 where it is slower, for a rate too.
  [[nodiscard]] double slowdown() const {
    return figure.metric == Metric::tps ? 1 / ratio.value() : ratio.value();
  }
};

// Unfinished tasks that may be of any kind, or on either side.
struct Strays {
  std::int64_t count = 0;
  double longest_ms = 0;
};

struct ComparedSide {
  std::string run;
  ResultInfo info;
  results::Observations observations;
  std::vector<Medians> history;  // of other runs of its target, under its conditions
  std::string where;             // the conditions that chose its requests
  Strays strays;                 // its share of them
};

// Why a pair has no verdict, whatever its figures.
enum class Withheld : std::uint8_t {
  too_few,
  too_brief,
  cut_short,
  stalls_overlap,
  sampled,
  unfinished,
  replaced,   // other kinds of task have taken the place of some
  unmatched,  // the second run lacks some of the first's results
  easier_replies,
  lighter_load,  // in the second run
  client_overloaded
};

struct PairComparison {
  struct Side {
    std::string run;
    Conditions conditions;
    std::int64_t requests = 0, failed = 0, unfinished = 0;
    std::string where;
  };
  Side before, after;
  std::vector<Change> changes;
  std::vector<StageChange> stages;
  Shift failures = Shift::same;               // slower: more of them
  std::optional<results::SlowRequests> slow;  // the count that says most against the later side
  Shift slow_requests = Shift::same;
  bool counts_stalls = false;   // of speech, among its slow requests
  std::int64_t drift_runs = 0;  // from which the drift was learnt
  std::optional<Withheld> withheld;
  Shift verdict = Shift::undecided;
  std::optional<std::int64_t> requests_needed;
  bool too_few = false;  // a rare kind of task, which is undecided and decides nothing

  [[nodiscard]] bool looks_worse() const;    // in something that is undecided
  [[nodiscard]] bool tail_in_doubt() const;  // the same, but far worse, and in a tail
  // One that was chosen, and that a side has no request with.
  [[nodiscard]] std::optional<Figure> missing_gate(const CompareRule& rule) const;
};

Medians medians_of(const results::Observations& observations);
Duration period_of(const ComparedSide& before, const ComparedSide& after);  // first start to last

// `share_of_risk` is this look's part of the 5% risk of a false alarm.
PairComparison compare_pair(const ComparedSide& before, const ComparedSide& after,
                            const CompareRule& rule, double share_of_risk);

}  // namespace tokenpace::compare
