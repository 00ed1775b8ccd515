#pragma once
// Spans for tests, with times in milliseconds.

#include <string>
#include <utility>
#include <vector>

#include "traces/span_builder.h"

namespace tokenpace::traces {

struct MadeUpSpan {
  using Attributes = std::vector<std::pair<std::string, std::string>>;

  std::uint8_t trace = 1;
  std::uint64_t id = 1, parent = 0;
  std::string name;
  double start_ms = 0, end_ms = 0;
  Attributes attributes;
  bool entry = false;
  std::string service = "app";
  bool failed = false;
  std::string state;
};

inline std::vector<Span> built(const std::vector<MadeUpSpan>& spans) {
  const WallTime origin(1'700'000'000s);
  SpanBuilder builder;
  for (const MadeUpSpan& made : spans) {
    builder.begin_resource();
    builder.add_resource_attribute("service.name", {made.service});
    Span& span = builder.span();
    span.trace.back() = made.trace;
    span.id = made.id;
    span.parent = made.parent;
    span.name = made.name;
    span.start = time_after(origin, made.start_ms);
    span.end = time_after(origin, made.end_ms);
    span.entry = made.entry;
    span.failed = made.failed;
    builder.add_trace_state(made.state);
    for (const auto& [key, value] : made.attributes) builder.add_attribute(key, {value});
    builder.end_span();
  }
  return builder.take().spans;
}

}  // namespace tokenpace::traces
