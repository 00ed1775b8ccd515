#pragma once
// Lists the gateway's models as Gemini's clients expect.

#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::llm::gemini {

std::string model_entry(std::string_view name);
std::string model_list(std::span<const std::string> names, WallTime since);

}  // namespace tokenpace::llm::gemini
