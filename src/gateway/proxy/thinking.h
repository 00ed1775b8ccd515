#pragma once

// How much a request asks a model to think.

#include <string>

#include "base/clock.h"
#include "base/json_span.h"
#include "model/target.h"

namespace tokenpace::gateway {

std::string effort_of(const JsonObject& body, const Target& target);  // empty where none is asked

constexpr Duration longest_thinking = 10min;

// How long a model may stay silent while it thinks about this request.
Duration thinking_time(const JsonObject& body, const Target& target);
Duration thinking_time(const JsonObject& body);  // whichever target gets it

}  // namespace tokenpace::gateway
