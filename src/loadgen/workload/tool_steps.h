#pragma once
// Adds an agent's tool, its calls and their results to a chat.

#include <cstdint>
#include <optional>
#include <string>

#include "model/chat.h"

namespace tokenpace::loadgen {

// A chat that has tools of its own keeps just those. Tools come first in most models' prompts, so
// one that no cache may hold needs a salt there too.
void offer_step_tool(Chat& chat, std::optional<std::uint64_t> salt = std::nullopt);

// Appends the reply with a call of the chat's first tool, and then that call's result.
void add_tool_step(Chat& chat, std::string reply, std::string result);

}  // namespace tokenpace::loadgen
