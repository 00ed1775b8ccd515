#pragma once
// The checks that give a result its warnings.
#include <fmt/format.h>

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/warning_code.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

// A result that is being checked, and its warnings so far.
struct Findings {
  const ResultSummary& summary;
  const Observations& observations;
  const Conditions& conditions = summary.info.conditions;
  std::vector<Warning> warnings;

  template <class... Args>
  void warn(std::string_view code, fmt::format_string<Args...> message, Args&&... args) {
    warnings.push_back(
        {.code = std::string(code), .message = fmt::format(message, std::forward<Args>(args)...)});
  }

  // "3 of 73 replies", or nothing where no more than `least_share` of the successes have the trait.
  [[nodiscard]] std::optional<std::string> replies_with(std::int64_t ReplyCounts::* trait,
                                                        double least_share = 0) const {
    const std::int64_t count = observations.replies().*trait;
    if (static_cast<double>(count) <= least_share * static_cast<double>(summary.succeeded))
      return {};
    return fmt::format("{} of {} replies", format_count(count), format_count(summary.succeeded));
  }
};

// Is it about something that ended the whole command, and not just one result?
inline bool ends_a_run(const Warning& warning) {
  return has_code(warning, WarningCode::interrupted, WarningCode::max_cost,
                  WarningCode::quota_exhausted);
}

// What to do about it, in words that fit whoever sent the requests.

// About how the run went: its ending, its load, its failures and its size.
void check_run(Findings& findings);
// About what came back: the cache, the stream, the counts and the lengths.
void check_replies(Findings& findings);
// Did too many replies have it easier than the conditions say, or lack the clause's figure, for the
// clause to pass on them? Each such case has a warning of check_replies().
bool replies_are_optimistic(const Clause& clause, const Conditions& conditions,
                            const Observations& observations);

}  // namespace tokenpace::results
