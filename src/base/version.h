#pragma once

// The program's version number.

#include <string_view>

namespace tokenpace::inline base {

std::string_view version();

}  // namespace tokenpace::inline base
