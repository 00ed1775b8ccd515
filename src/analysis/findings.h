#pragma once
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "core/units.h"

namespace tokenpace {

// A result being looked over, and the warnings that it has earned so far.
struct Findings {
  const ResultSummary& summary;
  const Observations& observations;
  const Conditions& conditions = summary.info.conditions;
  std::vector<Warning> warnings;

  template <class... Args>
  void warn(const char* code, fmt::format_string<Args...> message, Args&&... args) {
    warnings.push_back(
        {.code = code, .message = fmt::format(message, std::forward<Args>(args)...)});
  }

  // "3 of 73 replies", or nothing where no more than `least_share` of the successes have the trait.
  template <class Trait>
  [[nodiscard]] std::optional<std::string> replies_with(Trait trait, double least_share = 0) const {
    const auto count = std::ranges::count_if(observations.samples(), [&](const Sample& sample) {
      return sample.status == Status::ok && std::invoke(trait, sample);
    });
    if (static_cast<double>(count) <= least_share * static_cast<double>(summary.succeeded))
      return {};
    return fmt::format("{} of {} replies", format_count(count), format_count(summary.succeeded));
  }
};

// About how the run went: its ending, its load, its failures and its size.
void check_run(Findings& findings);
// About what came back: the cache, the stream, the counts and the lengths.
void check_replies(Findings& findings);

}  // namespace tokenpace
