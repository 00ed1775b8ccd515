#pragma once
// Splits input into pieces, to test incremental parsers.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tokenpace {

// Cuts `text` into pieces of 1 to 32 bytes, by `sizes`, with the rest as the last piece.
inline std::vector<std::string_view> pieces_of(std::string_view text,
                                               const std::vector<std::uint8_t>& sizes) {
  std::vector<std::string_view> pieces;
  for (const std::uint8_t size : sizes) {
    if (text.empty()) break;
    pieces.push_back(text.substr(0, 1 + (size % 32)));
    text.remove_prefix(pieces.back().size());
  }
  if (!text.empty()) pieces.push_back(text);
  return pieces;
}

}  // namespace tokenpace
