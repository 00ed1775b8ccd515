#pragma once
// Learns about a target before it is measured.

#include <optional>

#include "loadgen/runner/prober.h"

namespace tokenpace::loadgen {

// Learns, from a few one-token requests, which model to ask for, which fields the server accepts,
// whether the model reasons, and how many words make the wanted prompt. What the TargetState
// already holds is not asked again. Returns why there is no point in measuring, if so. Throws
// Error.
std::optional<Record> calibrate(const BenchmarkSpec& spec, Prober& prober, bool cost_limited);

// OpenAI refuses a request that its reasoning models cannot finish, one token being too few.
bool ran_out_while_reasoning(const Record& record);

}  // namespace tokenpace::loadgen
