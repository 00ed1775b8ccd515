#include "commands/compare/comparison_warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "results/summary/differences.h"
#include "stats/moments.h"

namespace tokenpace::compare {
namespace {

double mean_of(const results::Observations& observations,
               results::Packed<1> results::Sample::* figure) {
  stats::Moments moments;
  for (const results::Sample& sample : observations.samples()) {
    if (sample.status == Status::ok && !std::isnan(sample.*figure)) moments.add(sample.*figure);
  }
  return moments.mean;
}

}  // namespace

void warn_of_differences(const ComparedSide& before, const ComparedSide& after,
                         std::vector<Warning>& warnings) {
  std::vector<std::string> found =
      results::differences(before.info.conditions, after.info.conditions);
  for (const auto& [name, figure] : {std::pair{"input", &results::Sample::input_tokens},
                                     {"output", &results::Sample::output_tokens}}) {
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

}  // namespace tokenpace::compare
