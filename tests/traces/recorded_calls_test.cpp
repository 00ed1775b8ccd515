// Tests of joining spans to the calls that a gateway has recorded.
#include "traces/recorded_calls.h"

#include <gmock/gmock.h>

#include "results/summary/task_log.h"
#include "support/made_up_spans.h"
#include "traces/trace_table.h"

namespace tokenpace::traces {
namespace {

class Joining : public testing::Test {
 protected:
  using Requests = std::vector<std::int64_t>;
  static constexpr std::int64_t own = -1;  // a record that was made from a span

  static MadeUpSpan::Attributes counts(const char* output = "20") {
    return {{"gen_ai.usage.input_tokens", "100"}, {"gen_ai.usage.output_tokens", output}};
  }
  static MadeUpSpan call_span(std::uint64_t id, double start_ms, double end_ms,
                              MadeUpSpan::Attributes more = counts()) {
    more.emplace_back("gen_ai.operation.name", "chat");
    return {1, id, 1, "chat", start_ms, end_ms, more};
  }
  static Record relayed(std::int64_t id, double start_ms, double ms) {
    Record record{.id = id, .target = "engine", .api = "openai-chat"};
    record.started_at = time_after(WallTime(1'700'000'000s), start_ms);
    record.duration_ms = ms;
    record.ttft_ms = 80;
    record.gateway_queue_ms = 30;
    record.input_tokens = 100;
    record.output_tokens = 20;
    record.task = id;
    return record;
  }
  static Record in_trace(Record record, std::uint8_t trace = 1) {
    record.trace_id = hex_of({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, trace});
    return record;
  }
  static Record with_id(Record record, const char* id) {
    record.response_id = id;
    return record;
  }

  void remember(const Record& record, std::string_view parent = {}) {
    calls.add(RecordedCall(record, parent));
  }
  void send(const std::vector<MadeUpSpan>& spans, Duration pause = 0s) {
    table.add(built(spans), std::nullopt, at);
    for (const Record& record : table.take_changes(at += pause).records) {
      EXPECT_TRUE(record.withdrawn ? rows.erase(record.id) == 1
                                   : rows.emplace(record.id, record).second);
    }
  }
  [[nodiscard]] std::vector<Stage> stages() const { return parse_stages(*rows.at(1'000).stages); }
  [[nodiscard]] Requests requests() const {
    Requests found;
    for (const Stage& stage : stages()) {
      if (stage.request) found.push_back(rows.contains(*stage.request) ? own : *stage.request);
    }
    EXPECT_EQ(std::ssize(rows), 1 + std::ranges::count(found, own));
    return found;
  }

  const MadeUpSpan root{1, 1, 0, "ask", 0, 9'000};
  RecordedCalls calls{4};
  TraceTable table{{.next_id = [id = std::int64_t{1'000}]() mutable { return id++; },
                    .join = [this](auto tasks, auto spans, const auto& /*tenant*/,
                                   HeldCalls& held) { return calls.join(tasks, spans, held); }}};
  Instant at = Instant{} + 24h;
  std::map<std::int64_t, Record> rows;
};

TEST_F(Joining, AHeaderNamesTheSpanOrOneBeneathItWhateverTheClocksAndCountsSay) {
  remember(in_trace(relayed(7, 60'000, 400)), "0000000000000002");
  remember(in_trace(relayed(8, 61'000, 400)), "00000000000000a4");
  send({root, call_span(2, 0, 400, counts("21")), call_span(3, 500, 900, counts("21"))});
  send({{1, 0xa4, 3, "POST", 500, 600}});
  EXPECT_EQ(requests(), (Requests{7, 8}));
  const Stage stage = stages().front();
  EXPECT_EQ(std::tuple(stage.gateway_queue_ms, stage.ttft_ms, stage.output_tokens),
            std::tuple(30, 80, 20));
}

TEST_F(Joining, ATaskLastsUntilItsSpeechIsHeard) {
  Record speech = in_trace(relayed(7, 8'800, 100));
  speech.api = "openai-speech";
  speech.ttfo_ms = 700;
  remember(speech, "1");
  send({root, call_span(2, 0, 400)});
  EXPECT_EQ(rows.at(1'000).task_ms, 9'500);
}

TEST_F(Joining, TheWaitForAFirstTokenIncludesAClientsRetry) {
  Record refused = in_trace(relayed(7, 5, 10));
  refused.status = Status::rate_limited;
  remember(refused, "2");
  remember(in_trace(relayed(8, 600, 390)), "2");
  send({root, call_span(2, 0, 1'000)});
  EXPECT_EQ(requests(), Requests{8});
  EXPECT_EQ(stages().front().ttft_ms, 680);
}

TEST_F(Joining, AnIdThatACacheRepeatsGoesToTheNearestAndTwoSpansMayShareOne) {
  remember(with_id(relayed(7, 0, 400), "r-1"));
  remember(with_id(relayed(8, 1'000, 5), "r-1"));
  const MadeUpSpan::Attributes id{{"gen_ai.response.id", "r-1"}};
  send(
      {root, call_span(2, 0, 410, id), call_span(3, 999, 1'006, id), call_span(4, 998, 1'007, id)});
  EXPECT_EQ(requests(), (Requests{7, 8, 8}));
}

TEST_F(Joining, WithNoIdsARecordGoesToTheOneSpanThatItFitsBest) {
  remember(relayed(7, 110, 400));
  remember(relayed(8, 2'950, 400));  // by a clock that is behind
  send({root, call_span(2, 0, 600), call_span(3, 100, 520), call_span(4, 3'000, 3'410)});
  EXPECT_EQ(requests(), (Requests{own, 7, 8}));
}

TEST_F(Joining, OtherCountsIdsTracesAndTimesAreOtherCalls) {
  MadeUpSpan::Attributes named = counts();
  named.emplace_back("gen_ai.response.id", "r-2");
  remember(relayed(6, 0, 400));
  remember(with_id(relayed(7, 2'000, 400), "r-1"));
  remember(in_trace(relayed(8, 4'000, 400), 2));
  remember(relayed(9, 6'500, 400));
  send({root, call_span(2, 0, 400, counts("21")), call_span(3, 2'000, 2'400, named),
        call_span(4, 4'000, 4'400), call_span(5, 6'000, 6'400)});
  EXPECT_EQ(requests(), Requests(4, own));
}

TEST_F(Joining, AnIdThatAFrameworkMadeUpAndMissingCountsDoNotPreventAMatch) {
  remember(with_id(relayed(7, 10, 400), "chatcmpl-1"));
  remember(relayed(8, 2'010, 400));
  send({root, call_span(2, 0, 420, {{"gen_ai.response.id", "run-1"}}),
        call_span(3, 2'000, 5'000, {})});
  EXPECT_EQ(requests(), (Requests{7, own}));
}

TEST_F(Joining, ARecordThatComesAfterItsSpanTakesThePlaceOfTheSpans) {
  send({root, call_span(2, 0, 400)});
  EXPECT_EQ(requests(), Requests{own});
  remember(in_trace(relayed(7, 0, 900)), "2");
  send({}, 2s);
  EXPECT_EQ(requests(), Requests{7});
}

TEST_F(Joining, ATraceKeepsItsMatchesAndASpanOfAForgottenCallIsNotCountedAgain) {
  remember(relayed(1, 0, 400));
  remember(relayed(2, 1'000, 400));
  send({call_span(2, 0, 400), call_span(3, 500, 700, counts("21"))});
  for (std::int64_t id = 3; id < 7; ++id) remember(relayed(id, 20'000, 400));
  EXPECT_EQ(calls.size(), 4);
  send({root, call_span(4, 1'000, 1'400)});
  EXPECT_EQ(requests(), (Requests{1, own}));
  EXPECT_EQ(stages().size(), 3);
}

TEST_F(Joining, ACallWithNoSpanOfItsOwnBecomesAStageOfTheSpanThatMadeIt) {
  remember(in_trace(relayed(7, 120, 400)), "2");
  send({root, {1, 2, 1, "POST", 100, 600}});
  EXPECT_EQ(requests(), Requests{7});
  const Stage stage = stages().back();
  EXPECT_EQ(std::tuple(stage.name, stage.parent, stage.start_ms, stage.ms, stage.ttft_ms),
            std::tuple("engine", 0, 120, 400, 80));
}

TEST_F(Joining, CallsThatATraceHoldsMakeNoSecondTaskHoweverTheGatewayLinkedThem) {
  // The first has no trace, and the second's trace is not its task's first.
  std::vector<Record> records{relayed(1, 0, 400),      relayed(2, 20'000, 400),
                              relayed(3, 30'000, 400), in_trace(relayed(4, 40'000, 400)),
                              relayed(5, 50'000, 400), relayed(6, 60'000, 400)};
  records[2].trace_id = "another";
  results::TaskLog log;
  for (Record& record : records) {
    record.task = record.id - ((record.id + 1) % 2);
    log.add(record);
  }
  remember(records[0]);
  send({root, call_span(2, 0, 400)});
  log.add(rows.at(1'000));
  Requests tasks;
  log.for_each([&](const Record& task) { tasks.push_back(task.id); });
  EXPECT_EQ(tasks, Requests{5});
  EXPECT_THAT(log.latest(), testing::ElementsAre(testing::Field(&results::Waterfall::task, 1'000),
                                                 testing::Field(&results::Waterfall::task, 5)));
}

}  // namespace
}  // namespace tokenpace::traces
