#pragma once

// Compression that loses nothing that a model could use.

#include <string>
#include <string_view>

namespace tokenpace::gateway::compression {

bool is_json(std::string_view text);  // an object or an array
bool looks_like_code(std::string_view text);

// JSON without its spaces. Other text without terminal escapes and, unless it is code, with each
// run of one line given once and counted.
std::string tidied(std::string_view text);

}  // namespace tokenpace::gateway::compression
