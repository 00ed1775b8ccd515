#pragma once
#include <string_view>

namespace tokenpace {

std::string_view version();

}  // namespace tokenpace
