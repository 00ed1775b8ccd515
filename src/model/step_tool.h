#pragma once
// The tool that an agent's task offers under --steps, which the simulator also knows.

#include <string_view>

namespace tokenpace::inline model {

constexpr std::string_view step_tool_name = "get_next_task";
// A model that called it at once would give a reply of a few tokens, whatever --output-tokens says.
constexpr std::string_view step_tool_description =
    "Gives your next task. Call it only after you have written your full answer to this one.";

}  // namespace tokenpace::inline model
