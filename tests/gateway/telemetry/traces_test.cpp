// Tests of the spans that a request is exported as.
#include "gateway/telemetry/traces.h"

#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::telemetry {
namespace {

class Spans : public testing::Test {
 protected:
  // Valid until the next call.
  std::vector<Json> spans() {
    std::vector<Json> all;
    parser.parse("[" + otlp_spans(event, record, 7) + "]").for_each_item([&](Json span) {
      all.push_back(span);
    });
    return all;
  }
  static std::string attribute_of(Json span, std::string_view name) {
    std::string found;
    span["attributes"].for_each_item([&](Json each) {
      if (each["key"].text() == name) found = each["value"].dump();
    });
    return found;
  }

  JsonParser parser;
  RequestEvent event{.route_target = std::make_shared<const RouteTarget>(
                         RouteTarget{.conditions = {.route = "r"}}),
                     .model = "m"};
  Record record = good_record(0);
};

TEST_F(Spans, ACallHasItsTimesAndOnlyCountsThatTheServerGave) {
  const Json call = spans().at(0);
  EXPECT_EQ(call["name"].text(), "chat m");
  EXPECT_EQ(call["startTimeUnixNano"].text(), "1700000000000000000");
  EXPECT_EQ(call["endTimeUnixNano"].text(), "1700000000600000000");
  EXPECT_EQ(attribute_of(call, "gen_ai.usage.output_tokens"), R"({"intValue":"101"})");
  EXPECT_FALSE(call["status"]);
  record.tokens_estimated = true;
  EXPECT_EQ(attribute_of(spans().at(0), "gen_ai.usage.output_tokens"), "");
}

TEST_F(Spans, WaitsAndAttemptsLieUnderTheCallAndTheAppsSpansBesideIt) {
  event.trace = TraceParent{std::string(32, 'a'), std::string(16, 'b')};
  event.other_attempts = {{"other", "timeout", 5, 50}};
  record.gateway_queue_ms = 5;
  record.spans = "search;dur=80;ago=20";
  const std::vector<Json> all = spans();
  ASSERT_EQ(all.size(), 4);
  for (const Json span : all) EXPECT_EQ(span["traceId"].text(), event.trace->trace_id);
  for (const std::size_t i : {0U, 3U})
    EXPECT_EQ(all[i]["parentSpanId"].text(), event.trace->span_id);
  for (const std::size_t i : {1U, 2U})
    EXPECT_EQ(all[i]["parentSpanId"].text(), all[0]["spanId"].text());
  EXPECT_EQ(all[2]["name"].text(), "attempt other");
  EXPECT_EQ(all[3]["startTimeUnixNano"].text(), "1699999999900000000");
}

TEST_F(Spans, AFailureIsAnErrorAndAClientThatLeftIsNot) {
  record = failed_record(0);
  EXPECT_EQ(spans().at(0)["status"]["message"].text(), "HTTP 500");
  record.status = Status::cancelled;
  EXPECT_FALSE(spans().at(0)["status"]);
}

TEST_F(Spans, TheCallsOfOneTaskShareATrace) {
  const auto trace_of = [&](std::int64_t id, std::int64_t task) {
    record.id = id;
    record.task = task;
    return std::string(spans().at(0)["traceId"].text());
  };
  EXPECT_EQ(trace_of(1, 1).size(), 32);
  EXPECT_EQ(trace_of(1, 1), trace_of(2, 1));
  EXPECT_NE(trace_of(1, 1), trace_of(2, 2));
}

}  // namespace
}  // namespace tokenpace::telemetry
