#include "results/summary/capacity.h"

#include <algorithm>

namespace tokenpace::results {
namespace {

void lower_to(std::optional<double>& lowest, double load) {
  lowest = std::min(load, lowest.value_or(load));
}

CapacityPoint point_of(const ResultSummary& result, std::size_t place) {
  const Conditions& conditions = result.info.conditions;
  const Verdict verdict = result.judgement ? result.judgement->verdict : Verdict::undecided;
  const bool flawless = result.judgement &&
                        std::ranges::all_of(result.judgement->clauses,
                                            [](const auto& clause) { return clause.misses == 0; });
  const bool stalls = result.judgement && result.judgement->probes &&
                      !result.judgement->passes_by_probes() && verdict != Verdict::pass &&
                      !result.info.ended_early();
  return {.load = load_of(conditions),
          .verdict = verdict,
          .confirming = conditions.capacity_role == CapacityRole::confirm ||
                        conditions.capacity_role == CapacityRole::confirm_p99,
          .starved = verdict == Verdict::undecided && flawless && result.full_load &&
                     !result.client_overloaded && result.info.ending != StopReason::undecidable,
          .result = place,
          .stalls = stalls};
}

}  // namespace

double load_of(const Conditions& conditions) {
  if (conditions.trace) return conditions.speed.value_or(1);
  return conditions.rate.value_or(static_cast<double>(conditions.virtual_users()));
}

std::optional<double> Bracket::bound() const {
  std::optional<double> lowest;
  for (const CapacityPoint& point : points) {
    if (point.stalls) return 0;
    if (point.verdict != Verdict::pass && !point.starved) lower_to(lowest, point.load);
  }
  return lowest;
}

Bracket bracket_of(std::vector<CapacityPoint> points) {
  Bracket bracket{.points = std::move(points)};
  const std::optional<double> bound = bracket.bound();
  for (const CapacityPoint& point : bracket.points) {
    if (point.verdict == Verdict::fail) lower_to(bracket.failed, point.load);
    if (point.verdict == Verdict::pass && (!bound || point.load < *bound)) {
      bracket.passed = std::max(bracket.passed, std::optional(point.load));
    }
  }
  for (const CapacityPoint& point : bracket.points) {
    if (point.verdict == Verdict::pass && point.confirming && point.load == bracket.passed) {
      bracket.confirmed = true;
    }
    if (point.verdict == Verdict::undecided && point.load > bracket.passed &&
        (!bracket.failed || point.load < *bracket.failed)) {
      lower_to(bracket.undecided, point.load);
    }
  }
  return bracket;
}

Verdict Capacity::verdict() const {
  if (as_budgeted.passed) return as_budgeted.confirmed ? Verdict::pass : Verdict::undecided;
  return as_budgeted.failed && !as_budgeted.undecided ? Verdict::fail : Verdict::undecided;
}

std::vector<Capacity> capacities_in(std::span<const ResultSummary> results) {
  std::vector<Capacity> capacities;
  for (std::size_t place = 0; place < results.size(); ++place) {
    const Conditions& conditions = results[place].info.conditions;
    if (!conditions.capacity_role) continue;
    auto own = std::ranges::find(capacities, conditions.series,
                                 [](const Capacity& other) { return other.conditions.series; });
    if (own == capacities.end()) own = capacities.insert(own, {.conditions = conditions});
    Bracket& bracket =
        conditions.capacity_role >= CapacityRole::search_p99 ? own->at_p99 : own->as_budgeted;
    bracket.points.push_back(point_of(results[place], place));
    // A backlog that only the longer run at p99 could show fails the load at any percentile.
    if (&bracket == &own->at_p99 && results[place].backlog_ms_per_s &&
        bracket.points.back().verdict == Verdict::fail) {
      own->as_budgeted.points.push_back(bracket.points.back());
    }
  }
  for (Capacity& capacity : capacities) {
    capacity.as_budgeted = bracket_of(std::move(capacity.as_budgeted.points));
    const auto clauses = parse_budget(capacity.conditions.budget.value_or("batch")).clauses;
    const bool already_p99 =
        clauses.size() > 1 && std::ranges::all_of(clauses, [](const Clause& clause) {
          return clause.percentile >= 99 || clause.metric == Metric::success;
        });
    capacity.at_p99 =
        already_p99 ? capacity.as_budgeted : bracket_of(std::move(capacity.at_p99.points));
  }
  return capacities;
}

}  // namespace tokenpace::results
