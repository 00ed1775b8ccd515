#pragma once

// Totals the time and money that techniques saved, as in docs/reference/techniques.md.

#include <vector>

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway {

// An attempt that lost a race is charged for its prompt. Nothing where none has a price.
std::optional<double> cost_of_outrun(const RequestOutcome& outcome, const Record& record);

Techniques techniques_of(const RequestOutcome& outcome);

// The saving on tokens that came from the target's cache.
Effect saving_on_cached(Technique technique, double tokens, const Attempt& attempt,
                        const Record& record);

// `record` must already have its counts and its cost.
std::vector<Effect> effects_of(const RequestOutcome& outcome, const Record& record);

}  // namespace tokenpace::gateway
