#pragma once
// Reads an OTLP request to export traces.

#include <string_view>

#include "base/json.h"
#include "traces/span_builder.h"

namespace tokenpace::traces {

// A gateway's spans are of calls that it has recorded, so one that receives them skips them.
enum class GatewaySpans : bool { kept, skipped };
constexpr bool is_a_gateways_scope(std::string_view name, std::string_view version) {
  return name == "tokenpace" && !version.empty();
}

// These throw Error for what is no such request. The builder must then be thrown away.
void read_otlp_protobuf(std::string_view bytes, SpanBuilder& builder,
                        GatewaySpans gateway_spans = GatewaySpans::kept);
void read_otlp_json(Json request, SpanBuilder& builder,
                    GatewaySpans gateway_spans = GatewaySpans::kept);

// From a span's `kind` and `flags`.
constexpr bool is_entry(std::int64_t kind, std::uint32_t flags) {
  constexpr std::int64_t server = 2, consumer = 5;
  constexpr std::uint32_t remote_parent = 0x200;
  return kind == server || kind == consumer || (flags & remote_parent) != 0;
}

}  // namespace tokenpace::traces
