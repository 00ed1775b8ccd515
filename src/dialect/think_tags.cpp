#include "dialect/think_tags.h"

#include "core/text.h"

namespace tokenpace {

ThinkTags::Finding ThinkTags::read(std::string_view text) {
  constexpr std::string_view opening = "<think>";
  constexpr std::string_view closing = "</think>";
  Finding finding;
  for (const char c : text) {
    if (place_ != Place::thinking && !is_space(c)) finding.answer = true;
    if (place_ == Place::answer) continue;

    if (c != closing[closing_matched_]) closing_matched_ = 0;
    if (c == closing[closing_matched_]) ++closing_matched_;
    if (closing_matched_ == closing.size()) {
      place_ = Place::answer;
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

}  // namespace tokenpace
