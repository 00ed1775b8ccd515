#include "llm/dialect/think_tags.h"

#include "base/text.h"

namespace tokenpace::llm {

ThinkTags::Finding ThinkTags::read(std::string_view text) {
  constexpr std::string_view opening = "<think>";
  constexpr std::string_view closing = "</think>";
  // The fast path, which nearly every token takes.
  if (place_ != Place::start && closing_matched_ == 0 && text.find('<') == std::string_view::npos)
    return {.answer = place_ != Place::thinking && !trim(text).empty()};
  Finding finding;
  for (const char c : text) {
    if (place_ != Place::thinking && !is_space(c)) finding.answer = true;
    if (place_ == Place::answer) continue;

    if (c != closing[closing_matched_]) closing_matched_ = 0;
    if (c == closing[closing_matched_]) ++closing_matched_;
    if (closing_matched_ == closing.size()) {
      place_ = Place::answer;
      closing_matched_ = 0;
      finding = {.reasoning = true};
    } else if (place_ == Place::start && (opening_matched_ > 0 || !is_space(c))) {
      if (c != opening[opening_matched_]) {
        place_ = Place::untagged;
      } else if (++opening_matched_ == opening.size()) {
        place_ = Place::thinking;
        finding = {.reasoning = true};
      }
    }
  }
  return finding;
}

}  // namespace tokenpace::llm
