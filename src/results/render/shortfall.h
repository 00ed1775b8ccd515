#pragma once
// A budget, and how a result missed it, in words for a reader who does not know the budget syntax.
#include <string>

#include "results/summary/summary.h"

namespace tokenpace::results {

// "chat (for 95% of requests, first output at most 1 s, whole reply at most 5 s)"
std::string describe_budget(const std::string& text, const Conditions& conditions = {});

// "the token rate is 41.2 /s at p95, where the budget asks for at least 100 tokens per second".
// Empty unless the result failed, and one figure shows why.
std::string shortfall_of(const ResultSummary& result);

// A sentence or two on why it did not pass. Empty where it did, or has no verdict.
std::string reason_of(const ResultSummary& result);

}  // namespace tokenpace::results
