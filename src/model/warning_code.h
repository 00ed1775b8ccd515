#pragma once
// The codes of the warnings that the program acts on, as well as shows. Warning::code stays text,
// since a stored run or an import may bring codes that this version does not know.

#include <algorithm>
#include <span>

#include "model/run.h"

namespace tokenpace::inline model {

enum class WarningCode : std::uint8_t {
  already_cached,
  buffered_stream,
  bursty,
  cache_hits,
  cache_misses,
  cap_wait_missing,
  capped_outputs,
  clients_left,
  cold_start,
  daily_cap,
  failed_over,
  failed_requests,
  few_samples,
  first_token_in_doubt,
  growing_backlog,
  implausible_rate,
  interrupted,
  load_not_reached,
  long_outputs,
  max_cost,
  mixed_regions,
  no_visible_output,
  not_stored,
  paced,
  points_not_run,
  prefix_broken,
  prompts_reused,
  quota_exhausted,
  rank_lost,
  routed,
  short_outputs,
  ttfo_assumed,
  uneven_ranks,
  webhook,
};
constexpr std::array<std::string_view, 34> names_of(WarningCode /*tag*/) {
  return {"already_cached",  "buffered_stream",
          "bursty",          "cache_hits",
          "cache_misses",    "cap_wait_missing",
          "capped_outputs",  "clients_left",
          "cold_start",      "daily_cap",
          "failed_over",     "failed_requests",
          "few_samples",     "first_token_in_doubt",
          "growing_backlog", "implausible_rate",
          "interrupted",     "load_not_reached",
          "long_outputs",    "max_cost",
          "mixed_regions",   "no_visible_output",
          "not_stored",      "paced",
          "points_not_run",  "prefix_broken",
          "prompts_reused",  "quota_exhausted",
          "rank_lost",       "routed",
          "short_outputs",   "ttfo_assumed",
          "uneven_ranks",    "webhook"};
}

inline std::string code_text(WarningCode code) { return std::string(name_of(code)); }

inline bool has_code(const Warning& warning, std::same_as<WarningCode> auto... any_of) {
  return ((warning.code == name_of(any_of)) || ...);
}

// Null where there is none.
inline const Warning* find_warning(std::span<const Warning> warnings, WarningCode code) {
  const auto found = std::ranges::find(warnings, name_of(code), &Warning::code);
  return found == warnings.end() ? nullptr : &*found;
}

inline bool has_warning(std::span<const Warning> warnings, WarningCode code) {
  return find_warning(warnings, code) != nullptr;
}

// Returns whether there was any.
inline bool remove_warnings(std::vector<Warning>& warnings, WarningCode code) {
  return std::erase_if(warnings, [&](const Warning& each) { return has_code(each, code); }) > 0;
}

}  // namespace tokenpace::inline model
