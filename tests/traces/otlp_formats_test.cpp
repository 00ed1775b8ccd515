#include <fmt/format.h>
#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>

#include "traces/otlp.h"

namespace tokenpace::traces {
namespace {

using protozero::pbf_writer;

std::string message_of(const std::function<void(pbf_writer&)>& write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

std::string pair_of(const char* key, const std::function<void(pbf_writer&)>& value) {
  return message_of([&](pbf_writer& pair) {
    pair.add_string(1, key);
    pair.add_message(2, message_of(value));
  });
}

std::string protobuf_with_parent(const std::string& parent) {
  const std::string span = message_of([&](pbf_writer& own) {
    own.add_bytes(1, "0123456789abcdef");
    own.add_bytes(2, "span-one");
    own.add_string(3, "ot=th:8");
    own.add_bytes(4, parent);
    own.add_string(5, "chat é");
    own.add_enum(6, 2);
    own.add_fixed64(7, 1'767'225'600'000'001'000);
    own.add_fixed64(8, 1'767'225'600'900'001'000);
    own.add_message(9, pair_of("gen_ai.request.model", [](auto& v) { v.add_string(1, "m"); }));
    own.add_message(9, pair_of("gen_ai.usage.input_tokens", [](auto& v) { v.add_int64(3, 120); }));
    own.add_message(9, pair_of("llm.cost.total", [](auto& v) { v.add_double(4, 0.25); }));
    own.add_message(9, pair_of("paid", [](auto& v) { v.add_bool(2, true); }));
    own.add_message(9, pair_of("input.value", [](auto& v) { v.add_string(1, "hello"); }));
    own.add_message(11, message_of([](pbf_writer& event) {
                      event.add_fixed64(1, 1'767'225'600'200'001'000);
                      event.add_string(2, "First Token Stream Event");
                    }));
    own.add_message(15, message_of([](pbf_writer& status) { status.add_enum(3, 2); }));
  });
  const auto within = [](std::uint32_t field, const std::string& bytes) {
    return message_of([&](pbf_writer& outer) { outer.add_message(field, bytes); });
  };
  const std::string service = pair_of("service.name", [](auto& v) { v.add_string(1, "app"); });
  return within(1, within(1, within(1, service)) + within(2, within(2, span)));
}

std::string json_with_ids(std::string_view trace, std::string_view id, std::string_view parent) {
  return R"({"resourceSpans":[{"resource":{"attributes":[
    {"key":"service.name","value":{"stringValue":"app"}}]},"scopeSpans":[{"spans":[{)" +
         fmt::format(R"("traceId":"{}","spanId":"{}","parentSpanId":"{}",)", trace, id, parent) +
         R"("traceState":"ot=th:8","name":"chat é","kind":2,"status":{"code":2},
    "startTimeUnixNano":"1767225600000001000","endTimeUnixNano":1767225600900001000,
    "events":[{"timeUnixNano":"1767225600200001000","name":"First Token Stream Event"}],
    "attributes":[{"key":"gen_ai.request.model","value":{"stringValue":"m"}},
      {"key":"gen_ai.usage.input_tokens","value":{"intValue":"120"}},
      {"key":"llm.cost.total","value":{"doubleValue":0.25}},
      {"key":"paid","value":{"boolValue":true}},
      {"key":"input.value","value":{"stringValue":"hello"}}]}]}]}]})";
}

SpanBatch batch_in(const std::string& request) {
  SpanBuilder builder({"paid"});
  JsonParser parser;
  if (request.starts_with('{')) {
    read_otlp_json(parser.parse(request), builder);
  } else {
    read_otlp_protobuf(request, builder);
  }
  return builder.take();
}

auto all_of_span(const Span& span) {
  const SpanFacts& facts = span.known();
  return std::tuple(span.trace, span.id, span.parent, span.name, span.start, span.end, span.role,
                    span.failed, span.ended, span.entry, span.threshold, span.input,
                    span.resource->clock, span.resource->tags, facts.model, facts.input_tokens,
                    facts.cost_usd, facts.first_ms, facts.first_is_chunk, facts.tags);
}

constexpr const char* hex_trace = "30313233343536373839616263646566";

TEST(OtlpFormats, JsonAndProtobufGiveTheSameSpan) {
  const Span span = batch_in(protobuf_with_parent("span-two")).spans.at(0);
  EXPECT_EQ(span.known().first_ms, 200);
  EXPECT_EQ(span.known().input_tokens, 120);
  EXPECT_EQ(span.known().tags, (Tags{{"paid", "true"}}));
  EXPECT_TRUE(span.failed && span.entry);
  for (const std::string& json :
       {json_with_ids(hex_trace, "7370616e2d6f6e65", "7370616E2D74776F"),
        json_with_ids("MDEyMzQ1Njc4OWFiY2RlZg==", "c3Bhbi1vbmU=", "c3Bhbi10d28=")})
    EXPECT_EQ(all_of_span(batch_in(json).spans.at(0)), all_of_span(span));
}

TEST(OtlpFormats, ASpanWhoseParentCannotBeReadIsNoRoot) {
  for (const std::string& request :
       {protobuf_with_parent("short"), json_with_ids(hex_trace, "7370616e2d6f6e65", "73")}) {
    const SpanBatch batch = batch_in(request);
    EXPECT_TRUE(batch.spans.empty());
    EXPECT_EQ(batch.invalid, 1);
  }
}

}  // namespace
}  // namespace tokenpace::traces
