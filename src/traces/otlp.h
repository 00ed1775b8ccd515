#pragma once
// Reads an OTLP request to export traces.

#include <string_view>

#include "base/json.h"
#include "traces/span_builder.h"

namespace tokenpace::traces {

// These throw Error for what is no such request. The builder must then be thrown away.
void read_otlp_protobuf(std::string_view bytes, SpanBuilder& builder);
void read_otlp_json(Json request, SpanBuilder& builder);

// From a span's `kind` and `flags`.
constexpr bool is_entry(std::int64_t kind, std::uint32_t flags) {
  constexpr std::int64_t server = 2, consumer = 5;
  constexpr std::uint32_t remote_parent = 0x200;
  return kind == server || kind == consumer || (flags & remote_parent) != 0;
}

}  // namespace tokenpace::traces
