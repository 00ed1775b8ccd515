#pragma once
// Typical figures from third-party latency guides, which give no date or method. Nothing here was
// measured by tokenpace.
#include <optional>
#include <string>
#include <vector>

#include "results/summary/verdict.h"

namespace tokenpace::pick {

struct PublishedQuestion {
  std::optional<std::string> budget;
  std::int64_t input_tokens = 500, output_tokens = 200;
  bool warm = false;
  std::int64_t steps = 1;
  double tool_time_ms = 0;
};

struct PublishedEstimate {
  std::string model, provider;
  double ttft_p50_ms = 0, ttft_p95_ms = 0;
  std::optional<double> tps_low, tps_high, total_p50_ms, total_p95_ms;  // a total is for all steps
  bool own_curve = false;  // else its growth with length is the mean of other models'
  results::Verdict verdict = results::Verdict::pass;
  std::vector<std::string> reasons;
};

// The quickest to its first token comes first; for a task, to its end.
std::vector<PublishedEstimate> estimate_from_published(const PublishedQuestion& question);

}  // namespace tokenpace::pick
