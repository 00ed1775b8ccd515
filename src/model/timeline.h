#pragma once
// When the tokens of one reply arrived.

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline model {

struct TokenMark {
  float ms = 0;      // from the request's start
  float tokens = 0;  // so far

  bool operator==(const TokenMark&) const = default;
};

// Keeps at most 128: a long reply's are thinned, but never those at the ends of a pause.
void add_mark(std::vector<TokenMark>& marks, TokenMark mark);

// "182.4:1 190.1:2 …"
std::string timeline_text(std::span<const TokenMark> marks);
std::vector<TokenMark> parse_timeline(std::string_view text);  // empty where it is not one

}  // namespace tokenpace::inline model
