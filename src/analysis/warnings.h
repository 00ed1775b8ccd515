#pragma once
#include <vector>

#include "analysis/summary.h"

namespace tokenpace {

// Each reason to doubt a result, with its remedy. `summary` is complete but for its warnings.
std::vector<Warning> warnings_for(const ResultSummary& summary, const Observations& observations);

}  // namespace tokenpace
