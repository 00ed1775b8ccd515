#include "commands/tune/launch_workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "loadgen/runner/capacity_search.h"
#include "loadgen/runner/stopping.h"
#include "model/warning_code.h"
#include "stats/moments.h"

namespace tokenpace::tune {
namespace {

// The share of requests that may miss the budget's strictest clause.
std::optional<double> allowed_misses(const Conditions& conditions) {
  if (!conditions.budget) return std::nullopt;
  return strictest_clause(parse_budget(*conditions.budget)).allowed_miss_rate();
}

// How many of a clause's samples one task or lone request gives.
double samples_in_each(const Conditions& conditions) {
  if (conditions.budget && parse_budget(*conditions.budget).limits_tasks()) return 1;
  return static_cast<double>(
      conditions.steps.value_or(conditions.prompts ? 1 : conditions.turns.value_or(1)));
}

double ms_for_each(const Launch& launch, const Conditions& conditions) {
  if (conditions.rate) return 1e3 / *conditions.rate;
  const std::int64_t count = conditions.has_tasks() ? launch.tasks : launch.requests;
  return std::max(launch.load_ms, 1.0) / static_cast<double>(std::max<std::int64_t>(count, 1));
}

void set_load(Conditions& conditions, double load) {
  if (conditions.rate) conditions.rate = load;
  if (!conditions.rate) conditions.concurrency = std::llround(load);
}

double least_capacity(const LaunchHistory& history, const std::string& variant) {
  double least = HUGE_VAL;
  for (const Launch& launch : history.launches()) {
    if (launch.variant == variant && launch.stage == SearchStage::finals && !launch.failure)
      least = std::min(least, launch.launch_metrics.at(LaunchMetric::capacity));
  }
  return least;
}

}  // namespace

LaunchWorkload::LaunchWorkload(loadgen::BenchmarkSpec usual, std::optional<double> up_to,
                               const SearchPlan& plan, const LaunchHistory& history)
    : usual_(std::move(usual)),
      highest_load_(loadgen::most_load(usual_, up_to)),
      plan_(plan),
      history_(history) {
  usual_.one_of_many = true;
  usual_.times_priming = false;
}

const Launch* LaunchWorkload::pilot() const {
  const std::vector<Launch>& all = history_.launches();
  const auto found = std::ranges::find_if(all, [](const Launch& each) { return !each.failure; });
  return found == all.end() ? nullptr : &*found;
}

bool LaunchWorkload::users_limits() const {
  const Conditions& given = usual_.conditions;
  return !given.capacity_role && (given.max_requests || given.max_tasks || given.max_duration_ms);
}

// For capacity, variants are screened at a load that was too much for the reference.
Conditions LaunchWorkload::at_load_for(SearchStage stage) const {
  Conditions conditions = usual_.conditions;
  if (stage == SearchStage::confirm) return conditions;
  if (!conditions.capacity_role || pilot() == nullptr || !pilot()->capacity) return conditions;
  const results::Bracket& found = pilot()->capacity->as_budgeted;
  const double passed = found.passed.value_or(found.bound().value_or(results::load_of(conditions)));
  if (stage == SearchStage::finals) {
    set_load(conditions, passed);
    return conditions;
  }
  constexpr double beyond = 1.5;
  set_load(conditions,
           found.passed && found.bound() ? std::min(beyond * passed, highest_load_) : passed);
  conditions.capacity_role.reset();
  conditions.max_requests = conditions.max_tasks = std::nullopt;
  conditions.max_duration_ms.reset();
  return conditions;
}

std::int64_t LaunchWorkload::size(SearchStage stage) const {
  constexpr double fewest = 8, most_for_the_start = 200, expected_misses = 5;
  const Conditions conditions = at_load_for(stage);
  // An open loop needs time for a backlog to show.
  const double seconds = (stage == SearchStage::finals ? 30 : 10) + (2 * conditions.ramp_ms / 1e3);
  double size = conditions.rate
                    ? std::max(fewest, seconds * *conditions.rate)
                    : std::max(fewest, 4 * static_cast<double>(conditions.virtual_users()));
  if (conditions.has_tasks() && !conditions.rate) size /= 2;
  if (const Launch* first = pilot(); first != nullptr && stage != SearchStage::pilot) {
    // An engine that is slow to start is worth measuring for about as long.
    const double each_ms = ms_for_each(*first, conditions);
    size = std::max(
        {size, 2 * conditions.ramp_ms / each_ms,
         std::min(std::max(3e3, first->cold_start_ms.value_or(0)) / each_ms, most_for_the_start)});
  }
  if (const auto allowed = allowed_misses(conditions); allowed && stage == SearchStage::finals) {
    size = std::max(size, expected_misses / *allowed / samples_in_each(conditions) /
                              static_cast<double>(plan_.rounds));
  }
  return std::llround(std::ceil(size - 1e-6));
}

loadgen::BenchmarkSpec LaunchWorkload::spec(const Launch& launch,
                                            loadgen::TargetState& target_state) const {
  loadgen::BenchmarkSpec spec = usual_;
  spec.target_state = &target_state;
  Conditions& conditions = spec.conditions = at_load_for(launch.stage);
  const std::int64_t round = launch.round + (launch.stage == SearchStage::finals ? 3 : 0);
  conditions.target = launch.variant;
  conditions.series = std::ssize(history_.launches());
  conditions.seed = conditions.seed.value_or(0) + round;
  if (launch.stage == SearchStage::confirm) {
    if (conditions.capacity_role) set_load(conditions, least_capacity(history_, launch.variant));
    conditions.capacity_role.reset();
    return spec;
  }
  conditions.min_period_ms = 0;
  conditions.scheduled = false;
  if (conditions.capacity_role) return spec;

  std::optional<std::int64_t>& count =
      conditions.has_tasks() ? conditions.max_tasks : conditions.max_requests;
  if (!users_limits()) count = size(launch.stage);
  if (conditions.prompt_count && count) {
    const std::int64_t each = *count + conditions.warmup;
    target_state.prompts_used =
        round % std::max<std::int64_t>(*conditions.prompt_count / each, 1) * each;
  }
  const Launch* first = pilot();
  if (first == nullptr) return spec;

  // One that hangs, or is far slower than the reference, is not waited for in full.
  const auto budget = conditions.parsed_budget();
  const Duration enough = std::max<Duration>(30s, 10 * from_ms(first->slowest_ms));
  if (!spec.timeout && loadgen::default_timeout(budget) == loadgen::default_timeout({}) &&
      first->failed == 0)
    spec.timeout = enough;
  if (!users_limits() && launch.stage != SearchStage::finals && launch.variant != first->variant &&
      !conditions.open_loop()) {
    const double usual_ms = ms_for_each(*first, conditions) * static_cast<double>(*count);
    conditions.max_duration_ms = std::ceil(std::max(5e3, 3 * usual_ms) + conditions.ramp_ms);
  }
  return spec;
}

std::optional<Duration> LaunchWorkload::time_for(const WorkLeft& work) const {
  const Launch* first = pilot();
  if (first == nullptr) return std::nullopt;
  const Conditions& conditions = usual_.conditions;
  const auto expected = [&](SearchStage stage) {
    stats::Moments seen;
    for (const Launch& launch : history_.launches()) {
      if (launch.stage == stage && !launch.failure) seen.add(launch.took_ms - launch.evaluation_ms);
    }
    if (seen.n >= 3) return seen.mean;
    const double whole = first->took_ms - first->evaluation_ms;
    if (users_limits() || at_load_for(stage).capacity_role) return whole;
    return whole - first->load_ms +
           (ms_for_each(*first, conditions) * static_cast<double>(size(stage)));
  };
  const double confirming_ms = expected(SearchStage::finals) + to_ms(loadgen::shortest_pass);
  return from_ms((static_cast<double>(work.screenings) * expected(SearchStage::screen)) +
                 (static_cast<double>(work.finals) * expected(SearchStage::finals)) +
                 (static_cast<double>(work.confirmations) * confirming_ms) +
                 (static_cast<double>(work.evaluations) * first->evaluation_ms));
}

std::optional<Warning> too_few_to_pass(const Conditions& conditions, const SearchPlan& plan) {
  const auto allowed = allowed_misses(conditions);
  std::optional<double> each = conditions.max_requests;
  if (conditions.max_tasks && !conditions.prompts)
    each = static_cast<double>(*conditions.max_tasks) * samples_in_each(conditions);
  if (!each && conditions.rate && conditions.max_duration_ms)
    each = *conditions.rate * *conditions.max_duration_ms / 1e3 * samples_in_each(conditions);
  if (conditions.capacity_role || !allowed || !each) return std::nullopt;
  const auto needed = std::llround(std::ceil(std::log(0.05) / std::log(1 - *allowed)));
  const std::int64_t planned = std::llround(*each) * plan.rounds;
  if (planned >= needed) return std::nullopt;
  return Warning{code_text(WarningCode::few_samples),
                 fmt::format("The finals give each variant {}, and a pass takes {} at least, so "
                             "none can win. Raise --rounds, or make the launches longer.",
                             count_of(planned, "sample"), format_count(needed))};
}

}  // namespace tokenpace::tune
