#pragma once

// Base64.

#include <optional>
#include <string>
#include <string_view>

namespace tokenpace::inline base {

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);  // in either alphabet, padded or not

}  // namespace tokenpace::inline base
