#include "llm/dialect/json_array.h"

#include <utility>

namespace tokenpace::json_array {

bool Decoder::ends_item(char c) {
  if (std::exchange(after_backslash_, false)) return false;
  if (c == '"') in_string_ = !in_string_;
  after_backslash_ = in_string_ && c == '\\';
  if (in_string_) return false;
  if (c == '{') ++depth_;
  return c == '}' && --depth_ == 0;
}

sse::Step Decoder::next(std::string_view& input) {
  while (!input.empty()) {
    if (pending_bytes_ == max_item_bytes_) return sse::TooLarge{};
    ++pending_bytes_;
    const char c = input.front();
    input.remove_prefix(1);
    if (depth_ == 0) {
      closed_ = closed_ || c == ']';
      if (c != '{' || closed_) continue;
      item_.clear();
    }
    item_ += c;
    if (!ends_item(c)) continue;
    pending_bytes_ = 0;
    return sse::Event{.data = item_};
  }
  return sse::NeedMore{};
}

}  // namespace tokenpace::json_array
