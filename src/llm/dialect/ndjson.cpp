#include "llm/dialect/ndjson.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tokenpace::ndjson {

sse::Step Decoder::next(std::string_view& input) {
  if (std::exchange(delivered_, false)) line_.clear();
  while (!input.empty()) {
    const std::size_t end = std::min(input.find('\n'), input.size());
    if (line_.size() + end > max_line_bytes_) return sse::TooLarge{};
    line_ += input.substr(0, end);
    const bool whole = end < input.size();
    input.remove_prefix(end + (whole ? 1 : 0));
    if (!whole) break;
    delivered_ = !trim(line_).empty();
    if (delivered_) return sse::Event{.data = line_};
    line_.clear();
  }
  return sse::NeedMore{};
}

sse::Step Decoder::finish() {
  std::string_view line_end = "\n";
  return next(line_end);
}

}  // namespace tokenpace::ndjson
