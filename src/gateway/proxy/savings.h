#pragma once

#include <vector>

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway {

Techniques techniques_of(const RequestOutcome& outcome);

// What each bought, by the estimates in docs/reference/techniques.md. `record` has its counts and
// its cost.
std::vector<Effect> effects_of(const RequestOutcome& outcome, const Record& record);

}  // namespace tokenpace::gateway
