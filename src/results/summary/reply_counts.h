#pragma once
// Counts of the successful replies that have each trait that a warning may be about.
#include <cstdint>

#include "model/record.h"

namespace tokenpace::results {

struct ReplyCounts {
  void add(const Record& record);

  // Of the first request of each task.
  std::int64_t opening_hits = 0, opening_others = 0, known_already = 0, repeated_hits = 0;

  std::int64_t repeated = 0, no_output = 0, buffered = 0, malformed = 0, filtered = 0, capped = 0;
  std::int64_t untimed = 0;
  std::int64_t timing_uncertain = 0, tokens_estimated = 0, counts_contradict = 0, without_rate = 0;
  std::int64_t too_short = 0, too_long = 0;
  std::int64_t too_long_with_reasoning = 0;  // those among the last whose reasoning was counted

  // Sums, all whole, so that the order of adding cannot matter.
  double sized_prompts = 0, input_wanted = 0, input_got = 0;
};

}  // namespace tokenpace::results
