#pragma once

// Turns a whole reply into a stream of the same API, and back. Every field is carried, known or
// not. Each function returns nothing where it cannot be sure of that.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/json_span.h"

namespace tokenpace::gateway::cache {

// OpenAI's chat completions. `events` are the data of a stream's events.
std::optional<std::string> chat_as_stream(JsonSpan reply, bool with_usage);
std::optional<std::string> chat_as_whole(std::span<const std::string> events);

// Anthropic's messages.
std::optional<std::string> message_as_stream(JsonSpan reply);
std::optional<std::string> message_as_whole(std::span<const std::string> events);

}  // namespace tokenpace::gateway::cache
