#include "traces/span.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tokenpace::traces {

std::string hex_of(const TraceId& id) { return fmt::format("{:02x}", fmt::join(id, "")); }

const SpanFacts& Span::known() const {
  static const SpanFacts nothing;
  return facts ? *facts : nothing;
}

}  // namespace tokenpace::traces
