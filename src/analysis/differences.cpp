#include "analysis/differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "core/units.h"
#include "stats/moments.h"

namespace tokenpace {
namespace {

constexpr std::array<std::string_view, 25> of_the_workload{
    "concurrency",   "rate",          "arrivals",       "ramp_ms",    "input_tokens",
    "output_tokens", "input_lengths", "output_lengths", "cache_mode", "cache_share",
    "connections",   "stream",        "idle_ms",        "prompts",    "prompt_count",
    "trace",         "speed",         "window_from_ms", "steps",      "turns",
    "step_tokens",   "tool_time_ms",  "think_time_ms",  "purpose",    "simulated"};

std::vector<std::pair<std::string_view, std::string>> workload_of(const Conditions& conditions) {
  std::vector<std::pair<std::string_view, std::string>> fields;
  Conditions::fields(conditions, [&](std::string_view name, const auto& field) {
    if (!is_of_the_workload(name)) return;
    std::string& text = fields.emplace_back(name, "").second;
    JsonWriter(text).value(to_value(field));
    if (text == "null") text = "none";
    if (!conditions.knows(name)) text = "unknown";
  });
  return fields;
}

double mean_of(const Observations& observations, Packed<1> Sample::* figure) {
  stats::Moments moments;
  for (const Sample& sample : observations.samples()) {
    if (sample.status == Status::ok && !std::isnan(sample.*figure)) moments.add(sample.*figure);
  }
  return moments.mean;
}

}  // namespace

bool is_of_the_workload(std::string_view condition) {
  return std::ranges::count(of_the_workload, condition) > 0;
}

std::vector<std::string> differences(const Conditions& a, const Conditions& b) {
  const auto first = workload_of(a);
  const auto second = workload_of(b);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i] == second[i]) continue;
    found.push_back(fmt::format("{} {} and {}", first[i].first, first[i].second, second[i].second));
  }
  return found;
}

void warn_of_differences(const ComparedSide& before, const ComparedSide& after,
                         std::vector<Warning>& warnings) {
  std::vector<std::string> found = differences(before.info.conditions, after.info.conditions);
  for (const auto& [name, figure] :
       {std::pair{"input", &Sample::input_tokens}, {"output", &Sample::output_tokens}}) {
    const double a = mean_of(before.observations, figure);
    const double b = mean_of(after.observations, figure);
    const bool said =
        std::ranges::any_of(found, [&, kind = name](auto& text) { return text.starts_with(kind); });
    if (said || std::min(a, b) == 0 || std::abs(a - b) <= 0.1 * std::max(a, b)) continue;
    found.push_back(
        fmt::format("a mean of {} and {} {} tokens", format_number(a), format_number(b), name));
  }
  if (!found.empty()) {
    warnings.push_back(
        {"conditions_differ",
         printable(fmt::format("The two sides differ in their conditions: {}. Unless that is the "
                               "change being tested, measure both alike.",
                               join(found, "; ")))});
  }
  if (before.info.conditions.imported != after.info.conditions.imported) {
    warnings.push_back(
        {"tools_differ",
         fmt::format("One side was measured by {} and the other by {}. Each tool's own delay is in "
                     "its figures, so a small difference may be the tools': measure both with one.",
                     before.info.conditions.imported.value_or("tokenpace"),
                     after.info.conditions.imported.value_or("tokenpace"))});
  }
  for (const ComparedSide* side : {&before, &after}) {
    if (side->info.conditions.imported)
      warnings.insert(warnings.end(), side->info.notes.begin(), side->info.notes.end());
    if (!side->info.ended_early()) continue;
    warnings.push_back(
        {"cut_short", fmt::format("The measurement of {} ended early ({}), so its slowest requests "
                                  "may be missing. Remove that cause, and measure again.",
                                  side->info.conditions.target, name_of(side->info.ending))});
  }
}

}  // namespace tokenpace
