#include "model/timeline.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::inline model {
namespace {

constexpr std::size_t most_marks = 128;

// At most two stay in each 48th of the span.
void thin(std::vector<TokenMark>& marks) {
  const float spacing = std::max((marks.back().ms - marks.front().ms) / 48, 1e-3F);
  std::size_t kept = 1;
  for (std::size_t i = 1; i < marks.size(); ++i) {
    const bool before_a_pause = i + 1 == marks.size() || marks[i + 1].ms - marks[i].ms >= spacing;
    if (before_a_pause || marks[i].ms - marks[kept - 1].ms >= spacing) marks[kept++] = marks[i];
  }
  marks.resize(kept);
}

}  // namespace

void add_mark(std::vector<TokenMark>& marks, TokenMark mark) {
  if (!marks.empty() && mark.ms <= marks.back().ms) {
    marks.back().tokens = mark.tokens;
    return;
  }
  if (marks.size() == most_marks) thin(marks);
  if (marks.size() == 2) marks.reserve(most_marks);
  marks.push_back(mark);
}

std::string timeline_text(std::span<const TokenMark> marks) {
  std::string text;
  for (const TokenMark& mark : marks) {
    fmt::format_to(std::back_inserter(text), "{}{:.1f}:{}", text.empty() ? "" : " ", mark.ms,
                   std::lround(mark.tokens));
  }
  return text;
}

std::vector<TokenMark> parse_timeline(std::string_view text) {
  std::vector<TokenMark> marks;
  for (const std::string_view pair : split(text, ' ')) {
    const std::size_t colon = pair.find(':');
    const auto ms = parse_decimal(pair.substr(0, colon));
    const auto tokens = parse_decimal(pair.substr(colon + 1));
    if (colon == std::string_view::npos || !ms || !tokens) return {};
    add_mark(marks, {static_cast<float>(*ms), static_cast<float>(*tokens)});
  }
  return marks;
}

}  // namespace tokenpace::inline model
