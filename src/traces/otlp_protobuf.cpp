// The numbers are those of the fields in opentelemetry/proto/trace/v1/trace.proto.
#include <fmt/format.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "traces/otlp.h"

namespace tokenpace::traces {
namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;
using Wire = protozero::pbf_wire_type;

constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return tag_and_type(number, Wire::length_delimited);
}

std::string_view view_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

void for_each_field(pbf_reader message, std::uint32_t number, const auto& visit) {
  while (message.next(number, Wire::length_delimited)) visit(message.get_message());
}

// An array or a map is given as its bytes, which is enough to tell two inputs apart.
AttributeValue any_value(pbf_reader message, bool& is_scalar) {
  AttributeValue value;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1):
        value.text = view_of(message);
        break;
      case tag_and_type(2, Wire::varint):
        value.text = message.get_int64() != 0 ? "true" : "false";
        break;
      case tag_and_type(3, Wire::varint):
        value.number = static_cast<double>(message.get_int64());
        break;
      case tag_and_type(4, Wire::fixed64):
        value.number = message.get_double();
        break;
      case bytes_field(5):
      case bytes_field(6):
        value.text = view_of(message);
        is_scalar = false;
        break;
      default:
        message.skip();
    }
  }
  return value;
}

void read_key_value(pbf_reader message, const auto& take) {
  std::string_view key;
  AttributeValue value;
  bool is_scalar = true;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1):
        key = view_of(message);
        break;
      case bytes_field(2):
        value = any_value(message.get_message(), is_scalar);
        break;
      default:
        message.skip();
    }
  }
  const Meaning* meaning = is_scalar ? nullptr : meaning_of(key);
  if (is_scalar || (meaning != nullptr && meaning->fact == Fact::input)) take(key, value);
}

void read_event(pbf_reader message, SpanBuilder& builder) {
  std::string_view name;
  std::uint64_t nanos = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, Wire::fixed64):
        nanos = message.get_fixed64();
        break;
      case bytes_field(2):
        name = view_of(message);
        break;
      default:
        message.skip();
    }
  }
  builder.add_event(name, time_of_nanos(nanos));
}

std::uint64_t span_id_in(std::string_view bytes) {
  std::uint64_t id = 0;
  if (bytes.size() != sizeof id) return 0;
  for (const char byte : bytes) id = (id << 8U) | static_cast<std::uint8_t>(byte);
  return id;
}

bool is_error_status(pbf_reader status) {
  constexpr int error = 2;
  return status.next(3, Wire::varint) && status.get_enum() == error;
}

void read_span(pbf_reader message, SpanBuilder& builder) {
  Span& span = builder.span();
  std::int64_t kind = 0;
  std::uint32_t flags = 0;
  std::string_view parent;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1):
        if (const std::string_view id = view_of(message); id.size() == span.trace.size())
          std::ranges::copy(id, span.trace.begin());
        break;
      case bytes_field(2):
        span.id = span_id_in(view_of(message));
        break;
      case bytes_field(3):
        builder.add_trace_state(view_of(message));
        break;
      case bytes_field(4):
        parent = view_of(message);
        break;
      case bytes_field(5):
        span.name = view_of(message);
        break;
      case tag_and_type(6, Wire::varint):
        kind = message.get_enum();
        break;
      case tag_and_type(7, Wire::fixed64):
        span.start = time_of_nanos(message.get_fixed64());
        break;
      case tag_and_type(8, Wire::fixed64):
        span.end = time_of_nanos(message.get_fixed64());
        break;
      case bytes_field(9):
        read_key_value(message.get_message(),
                       [&](std::string_view key, const AttributeValue& value) {
                         builder.add_attribute(key, value);
                       });
        break;
      case bytes_field(11):
        read_event(message.get_message(), builder);
        break;
      case bytes_field(15):
        span.failed = is_error_status(message.get_message());
        break;
      case tag_and_type(16, Wire::fixed32):
        flags = message.get_fixed32();
        break;
      default:
        message.skip();
    }
  }
  span.parent = span_id_in(parent);
  // One whose parent cannot be read must not pass for a root.
  if (!parent.empty() && parent.size() != sizeof span.parent) span.id = 0;
  span.entry = is_entry(kind, flags);
  builder.end_span();
}

bool is_from_a_gateway(const pbf_reader& scope_spans) {
  std::string_view name;
  std::string_view version;
  for_each_field(scope_spans, 1, [&](const pbf_reader& scope) {
    if (pbf_reader rest = scope; rest.next(1, Wire::length_delimited)) name = view_of(rest);
    if (pbf_reader rest = scope; rest.next(2, Wire::length_delimited)) version = view_of(rest);
  });
  return is_a_gateways_scope(name, version);
}

void read_resource_spans(const pbf_reader& message, SpanBuilder& builder,
                         GatewaySpans gateway_spans) {
  builder.begin_resource();
  for_each_field(message, 1, [&](const pbf_reader& resource) {
    for_each_field(resource, 1, [&](const pbf_reader& pair) {
      read_key_value(pair, [&](std::string_view key, const AttributeValue& value) {
        builder.add_resource_attribute(key, value);
      });
    });
  });
  for_each_field(message, 2, [&](const pbf_reader& scope) {
    if (gateway_spans == GatewaySpans::skipped && is_from_a_gateway(scope)) return;
    for_each_field(scope, 2, [&](const pbf_reader& span) { read_span(span, builder); });
  });
}

}  // namespace

void read_otlp_protobuf(std::string_view bytes, SpanBuilder& builder, GatewaySpans gateway_spans) {
  try {
    for_each_field(pbf_reader(bytes.data(), bytes.size()), 1, [&](const pbf_reader& message) {
      read_resource_spans(message, builder, gateway_spans);
    });
  } catch (const protozero::exception& error) {
    throw Error(fmt::format("this is not OTLP's protobuf: {}.", error.what()),
                "Send an ExportTraceServiceRequest, or JSON as application/json.");
  }
}

}  // namespace tokenpace::traces
