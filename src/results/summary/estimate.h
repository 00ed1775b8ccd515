#pragma once
// The tokens and cost that a run is expected to take, before anything is sent.
#include <optional>
#include <string>

namespace tokenpace::results {

// What a target is likely to be sent, and to bill, before anything is.
struct Estimate {
  std::string target;
  bool hosted = false;
  // False where only time or a search limits the requests: the figures are then for 1,000.
  bool bounded = true;
  bool exact_count = true;  // false where a run may stop well before its cap
  double requests = 0;
  double input_tokens = 0, output_tokens = 0;  // calibration and priming included
  std::optional<double> cost_usd;
};

}  // namespace tokenpace::results
