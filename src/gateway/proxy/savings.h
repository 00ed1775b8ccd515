#pragma once

// Estimates the time and money that each technique saved, as in docs/reference/techniques.md.

#include <vector>

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway {

Techniques techniques_of(const RequestOutcome& outcome);

// `record` must already have its counts and its cost.
std::vector<Effect> effects_of(const RequestOutcome& outcome, const Record& record);

}  // namespace tokenpace::gateway
