// Tests of the receiver, from a request's bytes to the rows of a store.
#include "traces/receiver/receiver.h"

#include <fmt/format.h>

#include "base/json.h"
#include "store/sqlite/connection.h"
#include "support/expect.h"
#include "support/made_up_spans.h"

namespace tokenpace::traces {
namespace {

class Receiving : public testing::Test, net::Responder {
 protected:
  // Span 1 is its trace's root.
  static std::string span(int trace, int id) {
    return fmt::format(
        R"({{"traceId":"{:032x}","spanId":"{:016x}","parentSpanId":"{}","name":"s{}",)"
        R"("startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000001000000000"}})",
        trace, id, id == 1 ? "" : "0000000000000001", id);
  }
  static std::string request_of(const std::vector<std::string>& spans) {
    return R"({"resourceSpans":[{"scopeSpans":[{"spans":[)" + join(spans, ",") + "]}]}]}";
  }

  int post(std::string text, const Headers& headers = {{"Content-Type", "application/json"}},
           const Receiver::Tenant& tenant = {}) {
    if (!receiver) receiver.emplace(settings, writer);
    body.clear();
    const auto session =
        receiver->serve(loop,
                        {.head = {.method = "POST", .target = "/v1/traces", .headers = headers},
                         .body = std::move(text)},
                        tenant, *this);
    loop.run();
    return status;
  }
  [[nodiscard]] std::vector<Record> stored() const {
    const auto database = store::Database::open(path);
    std::vector<Record> records;
    for (const ResultInfo& result : database->results("a"))
      database->for_each_record("a", result.index, [&](const Record& r) { records.push_back(r); });
    return records;
  }

  Scratch scratch;
  std::string path = scratch.file("runs.db", "");
  net::Loop loop;
  store::Writer writer{{.id = "a", .source = "collect", .started_at = wall_now()},
                       path,
                       store::Writer::LiveTraffic{.report = [](const store::WriterEvent&) {}}};
  Receiver::Settings settings;
  std::optional<Receiver> receiver;
  int status = 0;
  std::string header_lines, body;

 private:
  void begin(int code, std::string_view lines, std::optional<std::uint64_t> /*length*/) override {
    status = code;
    header_lines = lines;
  }
  void chunk(std::string_view bytes) override { body += bytes; }
  Instant flush(bool /*stamped*/) override { return {}; }
  void end(bool /*then_close*/) override { loop.stop(); }
  void hang_up() override {}
  [[nodiscard]] std::size_t unsent_bytes() const override { return 0; }
};

TEST_F(Receiving, SpansAreInTheStoreByTheTimeOfTheirAnswer) {
  ASSERT_EQ(post(request_of({span(1, 2)})), 200);
  EXPECT_EQ(body, "{}");
  EXPECT_EQ(stored().at(0).finish_reason, "unfinished");
  EXPECT_EQ(receiver->counts().at({}).open_traces, 1);

  ASSERT_EQ(post(request_of({span(1, 1)})), 200);
  ASSERT_EQ(stored().size(), 1);
  EXPECT_EQ(stored()[0].task_ms, 1'000);
  EXPECT_EQ(receiver->counts().at({}).open_traces, 0);
  EXPECT_EQ(receiver->counts().at({}).accepted, 2);
}

TEST_F(Receiving, WhatTheStoreRefusesIsAskedForAgainAndThenStoredOnce) {
  ASSERT_EQ(post(request_of({span(1, 2)})), 200);
  sqlite::Connection(path).run(
      "CREATE TRIGGER refuse BEFORE INSERT ON records BEGIN SELECT raise(FAIL, 'refused'); END");
  EXPECT_EQ(post(request_of({span(1, 1)})), 503);
  EXPECT_THAT(header_lines, HasSubstr("Retry-After: 1"));
  EXPECT_EQ(post(request_of({span(2, 1)})), 503);
  EXPECT_EQ(stored().at(0).finish_reason, "unfinished");

  sqlite::Connection(path).run("DROP TRIGGER refuse");
  EXPECT_EQ(post(request_of({span(1, 1)})), 200);
  ASSERT_EQ(stored().size(), 1);
  EXPECT_EQ(parse_stages(stored()[0].stages.value()).size(), 1);
  EXPECT_EQ(receiver->counts().at({}).accepted, 2);
  EXPECT_EQ(receiver->counts().at({}).refused.at(503), 2);
}

TEST_F(Receiving, RejectedSpansAreCountedInTheReplyAndTheRestAreStored) {
  ASSERT_EQ(post(request_of({span(0, 1), span(1, 1)})), 200);
  JsonParser parser;
  const Json partial = parser.parse(body)["partialSuccess"];
  EXPECT_EQ(partial["rejectedSpans"].text(), "1");
  EXPECT_THAT(partial["errorMessage"].text(), HasSubstr("no ids"));
  EXPECT_EQ(stored().size(), 1);
}

TEST_F(Receiving, WhatCanNeverBeReadIsNotAskedForAgain) {
  EXPECT_EQ(post("{"), 400);
  EXPECT_EQ(post("{}", {{"Content-Type", "text/plain"}}), 415);
  EXPECT_EQ(post("{}", {{"Content-Type", "application/json"}, {"Content-Encoding", "br"}}), 415);
  EXPECT_EQ(post("{}", {{"Content-Type", "application/json"}, {"Content-Encoding", "gzip"}}), 400);
  EXPECT_EQ(post(std::string(most_request_bytes + 1, ' ')), 413);
  EXPECT_EQ(post(std::string(most_json_values + 1, '[')), 413);
  EXPECT_EQ(post("\x0a\x7f", {{"Content-Type", "application/x-protobuf"}}), 400);
  EXPECT_THAT(header_lines, HasSubstr("application/x-protobuf"));
  EXPECT_THAT(header_lines, testing::Not(HasSubstr("Retry-After")));
  EXPECT_EQ(post("{}", {{"Content-Type", "application/json; charset=utf-8"}}), 200);
}

TEST_F(Receiving, ALargeRequestIsStoredWholeThroughASmallTable) {
  settings.table.most_spans = 3'000;
  std::vector<std::string> spans;
  for (int trace = 1; trace <= 9'000; ++trace) spans.push_back(span(trace, 1));
  ASSERT_EQ(post(request_of(spans)), 200);
  EXPECT_EQ(stored().size(), spans.size());
}

TEST_F(Receiving, OneTenantsOpenTracesKeepOutOnlyItsOwn) {
  settings.table.most_bytes = 10'000;
  const Headers json{{"Content-Type", "application/json"}};
  int trace = 1;
  while (post(request_of({span(trace, 2)}), json, "flood") == 200) ASSERT_LT(++trace, 100);
  EXPECT_EQ(status, 503);
  EXPECT_EQ(post(request_of({span(1, 1)}), json, "quiet"), 200);
  EXPECT_EQ(std::ssize(stored()), trace);
}

TEST(TraceTable, ATakeOfChangesStopsAtItsLimitAndTheNextGoesOn) {
  TraceTable table({.most_records = 2});
  table.add(
      built({{.trace = 1, .end_ms = 1}, {.trace = 2, .end_ms = 1}, {.trace = 3, .end_ms = 1}}), {},
      {});
  std::vector<std::size_t> sizes;
  for (bool more = true; more;) {
    const TraceTable::Changes changes = table.take_changes(Instant::max());
    sizes.push_back(changes.records.size() + changes.settled.size());
    more = changes.more;
  }
  EXPECT_THAT(sizes, testing::ElementsAre(2, 2, 2, 0));
  EXPECT_EQ(table.held_spans(), 0);
}

}  // namespace
}  // namespace tokenpace::traces
