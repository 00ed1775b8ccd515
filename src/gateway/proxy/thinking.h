#pragma once

#include <string>

#include "base/clock.h"
#include "base/json_span.h"
#include "model/target.h"

// How much a request asks a model to think.
namespace tokenpace::gateway {

std::string effort_of(const JsonObject& body, const Target& target);  // empty where none is asked

constexpr Duration longest_thinking = 10min;

// For how long a model that is asked this may well say nothing.
Duration thinking_time(const JsonObject& body, const Target& target);
Duration thinking_time(const JsonObject& body);  // whichever target gets it

}  // namespace tokenpace::gateway
