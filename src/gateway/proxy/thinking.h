#pragma once

// How much a request asks a model to think.

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

constexpr Duration longest_thinking = 10min;

// A target's own effort replaces the client's. Empty where a request does not say how much.
std::optional<std::string> effort_of(const RequestContext& context, const Target* target);
// How long a model may stay silent while it thinks about this request.
Duration thinking_time(const RequestContext& context, const Target* target = nullptr);

}  // namespace tokenpace::gateway
