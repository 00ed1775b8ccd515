#pragma once
// Validates a tool call's arguments.

#include <string_view>

namespace tokenpace::llm {

// Can the arguments, once unescaped, be embedded in a body as a JSON object? A model wrote them, so
// their strings have not been validated, unlike the body around them.
bool is_sound_object(std::string_view arguments);

}  // namespace tokenpace::llm
