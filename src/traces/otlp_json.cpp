#include <algorithm>
#include <charconv>
#include <variant>

#include "base/base64.h"
#include "base/error.h"
#include "traces/otlp.h"

namespace tokenpace::traces {
namespace {

template <class T>
T whole_number_in(std::string_view text, int base) {
  T number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc{} && end == text.data() + text.size() ? number : 0;
}

// A 64-bit number may be a string.
WallTime time_in(Json nanos) {
  if (nanos.is_string()) return time_of_nanos(whole_number_in<std::uint64_t>(nanos.text(), 10));
  const Value value = nanos.value();
  if (const auto* whole = std::get_if<std::int64_t>(&value))
    return time_of_nanos(std::max<std::int64_t>(*whole, 0));
  const double real = nanos.amount().value_or(0);
  return time_of_nanos(real < 1e19 ? static_cast<std::uint64_t>(real) : 0);
}

// OTLP has ids in hex. Protobuf's own JSON has them in padded base64, which is shorter.
template <std::size_t Size>
std::optional<std::array<std::uint8_t, Size>> id_in(std::string_view text) {
  std::array<std::uint8_t, Size> id{};
  if (text.size() != 2 * Size) {
    const auto bytes = text.ends_with('=') ? from_base64(text) : std::nullopt;
    if (!bytes || bytes->size() != Size) return std::nullopt;
    std::ranges::copy(*bytes, id.begin());
    return id;
  }
  for (const char* at = text.data(); std::uint8_t& byte : id) {
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    at += 2;
  }
  return id;
}

std::optional<std::uint64_t> span_id_in(Json json) {
  if (!json || (json.is_string() && json.text().empty())) return 0;
  const auto bytes = id_in<sizeof(std::uint64_t)>(json.text());
  if (!bytes) return std::nullopt;
  std::uint64_t id = 0;
  for (const std::uint8_t byte : *bytes) id = (id << 8U) | byte;
  return id;
}

void read_attributes(Json list, const SpanBuilder* choice, const auto& take) {
  list.for_each_item([&](Json pair) {
    const std::string_view key = pair["key"].text();
    if (choice != nullptr && !choice->wants(key)) return;
    pair["value"].for_each_member([&](std::string_view type, Json value) {
      if (type == "boolValue") {
        take(key, AttributeValue{value.is_true() ? "true" : "false"});
      } else if (!value.is_object()) {
        take(key, AttributeValue{value.text(), value.amount()});
      } else if (const Meaning* meaning = meaning_of(key);
                 meaning != nullptr && meaning->fact == Fact::input) {
        take(key, AttributeValue{value.dump()});
      }
    });
  });
}

// Protobuf's own JSON has the names of enums where OTLP's has numbers.
std::int64_t kind_in(Json kind) {
  if (kind.text() == "SPAN_KIND_SERVER") return 2;
  return kind.text() == "SPAN_KIND_CONSUMER" ? 5 : kind.count().value_or(0);
}

void read_json_span(Json json, SpanBuilder& builder) {
  Span& span = builder.span();
  span.trace = id_in<sizeof(TraceId)>(json["traceId"].text()).value_or(TraceId{});
  // One whose parent cannot be read must not pass for a root.
  const auto parent = span_id_in(json["parentSpanId"]);
  span.id = parent ? span_id_in(json["spanId"]).value_or(0) : 0;
  span.parent = parent.value_or(0);
  span.name = json["name"].text();
  span.start = time_in(json["startTimeUnixNano"]);
  span.end = time_in(json["endTimeUnixNano"]);
  const Json code = json["status"]["code"];
  span.failed = code.count() == 2 || code.text() == "STATUS_CODE_ERROR";
  span.entry = is_entry(kind_in(json["kind"]),
                        static_cast<std::uint32_t>(json["flags"].count().value_or(0)));
  builder.add_trace_state(json["traceState"].text());
  read_attributes(json["attributes"], &builder,
                  [&](std::string_view key, const AttributeValue& value) {
                    builder.add_attribute(key, value);
                  });
  json["events"].for_each_item(
      [&](Json event) { builder.add_event(event["name"].text(), time_in(event["timeUnixNano"])); });
  builder.end_span();
}

}  // namespace

void read_otlp_json(Json request, SpanBuilder& builder, GatewaySpans gateway_spans) {
  const Json resources = request["resourceSpans"];
  if (!request.is_object() || (resources && !resources.is_array()) || request.has("resource_spans"))
    throw Error("this is not OTLP's JSON.", "Send an object whose resourceSpans is an array.");
  resources.for_each_item([&](Json resource) {
    builder.begin_resource();
    read_attributes(resource["resource"]["attributes"], nullptr,
                    [&](std::string_view key, const AttributeValue& value) {
                      builder.add_resource_attribute(key, value);
                    });
    resource["scopeSpans"].for_each_item([&](Json scope) {
      if (gateway_spans == GatewaySpans::skipped &&
          is_a_gateways_scope(scope["scope"]["name"].text(), scope["scope"]["version"].text()))
        return;
      scope["spans"].for_each_item([&](Json span) { read_json_span(span, builder); });
    });
  });
}

}  // namespace tokenpace::traces
