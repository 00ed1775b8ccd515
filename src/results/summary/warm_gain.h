#pragma once
// How much a warm prefix cache shortened the median time to first token.
#include <cstddef>
#include <span>
#include <vector>

#include "results/summary/summary.h"

namespace tokenpace::results {

struct WarmGain {
  std::size_t result = 0;  // the warm one's place among the run's
  double cold_ttft_ms = 0, warm_ttft_ms = 0;
  bool from_results = false;  // else from the few requests that primed it, with no other load
  bool hits_confirmed = false;
  bool clear = false;  // the medians' intervals do not overlap

  [[nodiscard]] double speedup() const { return cold_ttft_ms / warm_ttft_ms; }
};

// One for each warm result: against the cold one with the same conditions, where the run has it.
std::vector<WarmGain> warm_gains_in(std::span<const ResultSummary> results);

}  // namespace tokenpace::results
