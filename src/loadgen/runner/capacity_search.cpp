#include "loadgen/runner/capacity_search.h"

#include <algorithm>
#include <cmath>

#include "loadgen/runner/stopping.h"

namespace tokenpace::loadgen {
namespace {

constexpr double close_enough = 1.1;
constexpr std::size_t most_points = 40;

double rounded(double load, const SearchRange& range) {
  if (range.whole) return std::max(std::round(load), 1.0);
  const double scale = std::pow(10, 2 - std::floor(std::log10(load)));
  return std::round(load * scale) / scale;
}

// Slower than this, a point cannot gather the requests for a pass within its time.
double least_load(const SearchRange& range) {
  return range.whole ? 1 : std::min(std::max(range.start / 64, 0.125), range.start);
}

// A lighter load would take longer still over the requests that a p99 needs.
bool p99_within_reach(const BenchmarkSpec& point, const results::ResultSummary& at_capacity) {
  Conditions conditions = point.conditions;
  choose_stop_rule(conditions, parse_budget(conditions.budget.value_or("")));
  const double needed = conditions.stop == StopRule::fixed ? 299 : 368;
  const double seconds = conditions.max_duration_ms.value_or(HUGE_VAL) / 1e3;
  if (const auto& tasks = point.workload.tasks) {
    const bool by_task = parse_budget(conditions.budget.value_or("")).limits_tasks();
    conditions.max_requests = by_task ? tasks->counts().tasks : tasks->totals().count;
  }
  return static_cast<double>(conditions.max_requests.value_or(INT64_MAX)) >= needed &&
         at_capacity.requests_per_s.value_or(0) * seconds >= needed;
}

BenchmarkSpec at_step(BenchmarkSpec point, const SearchStep& step, bool p99) {
  Conditions& conditions = point.conditions;
  if (conditions.trace) {
    conditions.speed = step.load;
  } else if (conditions.rate) {
    conditions.rate = step.load;
  } else {
    conditions.concurrency = std::llround(step.load);
    conditions.threads = std::min(conditions.threads, conditions.virtual_users());
  }
  conditions.capacity_role = static_cast<CapacityRole>((p99 ? 2 : 0) + (step.confirming ? 1 : 0));
  if (!step.confirming) conditions.min_period_ms = 0;
  if (p99) conditions.budget = tightened(parse_budget(conditions.budget.value_or("")), 99);
  return point;
}

// Where nothing gets through, the cause may be the load, but not at the very first point.
bool cannot_go_on(const results::ResultSummary& last, bool first_point) {
  const StopReason ending = last.info.ending;
  return ending == StopReason::interrupted || ending == StopReason::max_cost ||
         ending == StopReason::quota ||
         (first_point && ending == StopReason::failing && last.requests == 1);
}

}  // namespace

std::optional<SearchStep> next_step(const results::Bracket& known, const SearchRange& range) {
  if (known.points.empty()) return SearchStep{range.start};
  if (known.points.size() >= most_points) return std::nullopt;
  const std::optional<double> bound = known.bound();
  // A point that only lacked requests is no answer, but no reason to look lower either.
  std::optional<double> low;
  for (const results::CapacityPoint& point : known.points) {
    if (!bound || point.load < *bound) low = std::max(low, std::optional(point.load));
  }
  if (!low) {
    if (bound <= least_load(range)) return std::nullopt;
    return SearchStep{rounded(std::max(bound.value_or(0) / 2, least_load(range)), range)};
  }
  if (!bound && *low < range.most)
    return SearchStep{std::min(rounded(2 * *low, range), range.most)};
  if (bound && *bound > *low * close_enough && (!range.whole || *bound - *low > 1)) {
    return SearchStep{rounded(std::sqrt(*low * *bound), range)};
  }
  const bool tried = std::ranges::any_of(known.points, [&](const results::CapacityPoint& point) {
    return point.confirming && point.load == known.passed;
  });
  if (!known.passed || tried) return std::nullopt;
  return SearchStep{*known.passed, true};
}

double most_load(const BenchmarkSpec& first, std::optional<double> up_to) {
  const double most = up_to.value_or(1'024);
  if (first.conditions.open_loop()) return most;
  return std::floor(
      std::min(most, static_cast<double>(first.most_open * first.conditions.ranks.value_or(1))));
}

std::optional<BenchmarkSpec> next_point(const BenchmarkSpec& first, double most,
                                        std::span<const results::ResultSummary> results) {
  const double start = results::load_of(first.conditions);
  SearchRange range{
      .start = start, .most = std::max(most, start), .whole = !first.conditions.open_loop()};
  const std::vector<results::Capacity> capacities = results::capacities_in(results);
  const auto found =
      std::ranges::find(capacities, first.conditions.series,
                        [](const results::Capacity& other) { return other.conditions.series; });
  if (found == capacities.end()) return at_step(first, {start}, false);

  const results::Bracket& plain = found->as_budgeted;
  const results::Bracket& strict = found->at_p99;
  const results::ResultSummary& last = results[std::max(
      plain.points.back().result, strict.points.empty() ? 0 : strict.points.back().result)];
  if (cannot_go_on(last, plain.points.size() == 1)) return std::nullopt;
  if (const auto step = next_step(plain, range)) return at_step(first, *step, false);

  const bool only_success = parse_budget(first.conditions.budget.value_or("")).clauses.size() == 1;
  if (!plain.passed || only_success ||
      std::ranges::any_of(strict.points, &results::CapacityPoint::starved))
    return {};
  range.start = range.most = *plain.passed;
  const auto step = next_step(strict, range);
  if (!step) return std::nullopt;
  const BenchmarkSpec point = at_step(first, *step, true);
  const auto best = std::ranges::find(plain.points, *plain.passed, &results::CapacityPoint::load);
  return p99_within_reach(point, results[best->result]) ? std::optional(point) : std::nullopt;
}

}  // namespace tokenpace::loadgen
