#include "traces/trace_table.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "results/summary/critical_path.h"
#include "support/made_up_spans.h"

namespace tokenpace::traces {
namespace {

using Times = std::map<std::string, double>;

// A table, and the rows that its changes leave in a store.
struct StoredTraces {
  explicit StoredTraces(TraceTable::Settings settings = {}) : table(std::move(settings)) {}

  TraceTable::Refused add(const std::vector<MadeUpSpan>& spans,
                          const std::optional<std::string>& tenant = {}) {
    const TraceTable::Refused refused = table.add(built(spans), tenant, at);
    wait(0s);
    return refused;
  }
  void wait(Duration time) {
    TraceTable::Changes changes = table.take_changes(at += time);
    for (const ResultInfo& info : changes.results) results[info.index] = info;
    for (const Record& record : changes.records) {
      const std::pair key(record.result, record.id);
      EXPECT_TRUE(record.withdrawn ? rows.erase(key) == 1 : rows.emplace(key, record).second);
    }
    settled.insert(settled.end(), changes.settled.begin(), changes.settled.end());
  }
  [[nodiscard]] std::vector<Record> of(std::string_view api) const {
    std::vector<Record> found;
    for (const auto& [key, record] : rows) {
      if (record.api == api) found.push_back(record);
    }
    return found;
  }
  [[nodiscard]] Times path(std::string_view api = task_api) const {
    const Record task = of(api).at(0);
    const std::vector<Stage> stages = parse_stages(task.stages.value());
    Times times;
    for (const auto& part : results::critical_path(stages, results::staged_wait_ms(task).value()))
      times[part.stage ? stages[*part.stage].name : std::string(untimed_stage)] += part.ms;
    return times;
  }

  TraceTable table;
  Instant at = Instant{} + 24h;
  std::map<std::int64_t, ResultInfo> results;
  std::map<std::pair<std::int64_t, std::int64_t>, Record> rows;
  std::vector<Record> settled;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const MadeUpSpan::Attributes chat_call{{"gen_ai.operation.name", "chat"},
                                       {"gen_ai.request.model", "small"},
                                       {"gen_ai.usage.input_tokens", "120"},
                                       {"gen_ai.input.messages", "a secret prompt"}};

std::vector<MadeUpSpan> agent_trace(std::uint8_t trace = 1) {
  return {{trace, 2, 1, "search", 10, 310, {{"openinference.span.kind", "TOOL"}}},
          {trace, 4, 3, "chat small", 330, 780, chat_call},
          {trace, 3, 1, "answer", 320, 790},
          {trace, 1, 0, "ask", 0, 800}};
}

TEST(TraceTable, SpansInAnyOrderAndTwiceOverMakeOneTaskAndOneCall) {
  std::vector<MadeUpSpan> spans = agent_trace();
  for (const MadeUpSpan& again : agent_trace()) spans.push_back(again);
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 50; ++round) {
    std::ranges::shuffle(spans, random);
    StoredTraces run;
    for (const MadeUpSpan& span : spans) run.add({span});
    run.wait(10s);
    ASSERT_EQ(run.rows.size(), 2);
    EXPECT_EQ(run.settled.size(), 2);
    const Record task = run.of(task_api).at(0);
    const Record call = run.of("openai-chat").at(0);
    EXPECT_EQ(std::tuple(task.target, task.task_ms, task.untimed.has_value()),
              std::tuple("ask", 800, false));
    EXPECT_EQ(std::tuple(call.target, call.task, call.input_tokens, call.total_ms),
              std::tuple("small", task.id, 120, 450));
    EXPECT_EQ(call.ttft_ms, std::nullopt);
    EXPECT_EQ(run.path(),
              (Times{{"search", 300}, {"answer", 20}, {"chat small", 450}, {"(untimed)", 30}}));
    EXPECT_FALSE(contains(fields_json(task) + fields_json(call), "secret"));
  }
}

TEST(TraceTable, ATraceWithNoRootIsUnfinishedAndOfTheKindThatHasItsStages) {
  StoredTraces run;
  run.add(agent_trace(1));
  run.add({agent_trace(2).front()});
  const Record open = run.of(task_api).at(1);
  EXPECT_EQ(std::tuple(open.target, open.untimed, open.duration_ms), std::tuple("ask", true, 300));
  EXPECT_EQ(open.task_ms, std::nullopt);
}

TEST(TraceTable, ARequestFromOutsideIsARootThoughItsParentNeverComes) {
  StoredTraces run;
  std::vector<MadeUpSpan> spans = agent_trace();
  spans.back().parent = 99;
  spans.back().entry = true;
  run.add(spans);
  EXPECT_EQ(run.of(task_api).at(0).task_ms, 800);
}

TEST(TraceTable, AStreamThatOutlivesItsHandlerIsWaitedForAndLaterWorkIsNot) {
  StoredTraces run;
  run.add({{1, 1, 0, "handler", 0, 20}});
  run.add({{1, 2, 1, "chat", 10, 900, chat_call}, {1, 3, 1, "job", 5'000, 9'000}});
  EXPECT_EQ(run.of(task_api).at(0).task_ms, 900);
}

TEST(TraceTable, ACallThatOutlivesTheRootKeepsItsTaskOpenUntilItsParentComes) {
  StoredTraces run;
  run.add({{1, 1, 0, "handler", 0, 50}, {1, 3, 2, "chat", 20, 4'000, chat_call}});
  const Record open = run.of(task_api).at(0);
  EXPECT_EQ(std::tuple(open.task_ms, open.duration_ms), std::tuple(std::nullopt, 4'000));
  run.add({{1, 2, 1, "agent", 10, 9'000}});
  EXPECT_EQ(run.of(task_api).at(0).task_ms, 9'000);

  // An exporter may leave out the spans between a root and its calls.
  run.add({{2, 1, 0, "handler", 0, 500}, {2, 3, 2, "chat", 20, 400, chat_call}});
  EXPECT_EQ(run.of(task_api).at(1).task_ms, 500);
}

TEST(TraceTable, AServerSpanWhoseCallerUsuallySendsSpansIsNoRoot) {
  StoredTraces run;
  run.add({{1, 1, 0, "ask", 0, 900}, {1, 2, 1, "generate", 10, 500, {}, true}});
  run.add({{2, 2, 1, "generate", 10, 500, {}, true}});
  const Record open = run.of(task_api).at(1);
  EXPECT_EQ(std::tuple(open.target, open.task_ms), std::tuple("ask", std::nullopt));
  run.add({{2, 1, 0, "ask", 0, 9'000}});
  EXPECT_EQ(run.of(task_api).at(1).task_ms, 9'000);
}

TEST(TraceTable, AnErrorsTypeOrAServersErrorFailsASpanThatHasNoStatus) {
  StoredTraces run;
  run.add({{1, 1, 0, "ask", 0, 9, {{"error.type", "RateLimitError"}}},
           {2, 1, 0, "ask", 10, 19, {{"http.response.status_code", "503"}}},
           {3, 1, 0, "ask", 20, 29, {{"http.status_code", "404"}}}});
  const std::vector<Record> tasks = run.of(task_api);
  EXPECT_EQ(std::tuple(tasks.at(0).status, tasks.at(1).http_status, tasks.at(2).status),
            std::tuple(Status::rate_limited, 503, Status::ok));
}

TEST(TraceTable, TimesInAnotherUnitThanNanosecondsAreRejected) {
  const double microseconds_read_as_nanoseconds_ms = -1'700'000'000'000 * 0.999;
  EXPECT_TRUE(built({{1, 1, 0, "ask", microseconds_read_as_nanoseconds_ms,
                      microseconds_read_as_nanoseconds_ms + 9}})
                  .empty());
}

TEST(TraceTable, AnotherMachinesClockDoesNotChangeTheTask) {
  for (const double skew_ms : {-60'000, 60'000}) {
    StoredTraces run;
    run.add({{1, 1, 0, "ask", 0, 500},
             {1, 2, 1, "client", 100, 400},
             {1, 3, 2, "server", 110 + skew_ms, 390 + skew_ms, {}, true, "other"},
             {1, 4, 3, "query", 120 + skew_ms, 320 + skew_ms, {}, false, "other"}});
    EXPECT_EQ(run.path(),
              (Times{{"client", 20}, {"server", 80}, {"query", 200}, {"(untimed)", 200}}));
  }
}

TEST(TraceTable, ACallWithTwoSpansCountsOnceAndARepeatIsMarked) {
  StoredTraces run;
  run.add({{1, 2, 1, "outer", 0, 100, chat_call}});
  run.add({{1, 3, 2, "chat", 5, 95, chat_call},
           {1, 4, 1, "chat", 100, 200, chat_call},
           {1, 1, 0, "ask", 0, 200}});
  EXPECT_EQ(run.of("openai-chat").size(), 2);
  EXPECT_EQ(parse_stages(run.of(task_api).at(0).stages.value()).at(2).repeats, 1);
}

TEST(TraceTable, ATaskFailsWithItsLastCallButNotWithOneThatWasRetried) {
  for (const bool retried : {false, true}) {
    std::vector<MadeUpSpan> spans{{1, 1, 0, "ask", 0, 300}, {1, 2, 1, "chat", 0, 100, chat_call}};
    spans.back().failed = true;
    if (retried) spans.push_back({1, 3, 1, "chat", 100, 300, chat_call});
    StoredTraces run;
    run.add(spans);
    EXPECT_EQ(run.of(task_api).at(0).failed_stage,
              retried ? std::nullopt : std::optional<std::string>("chat"));
  }
}

TEST(TraceTable, EachTurnOfAVoiceConversationIsATask) {
  StoredTraces run;
  run.add({{1, 3, 2, "stt", 0, 2'200, {{"metrics.ttfb", "0.2"}}},
           {1, 4, 2, "llm", 2'200, 3'500, {{"metrics.ttfb", "0.25"}}},
           {1, 5, 2, "tts", 2'700, 3'000, {{"metrics.ttfb", "0.1"}}},
           {1, 6, 2, "tts", 3'100, 3'600, {{"metrics.ttfb", "0.1"}}}});
  run.add({{1,
            2,
            1,
            "turn",
            0,
            6'000,
            {{"turn.number", "1"}, {"turn.user_bot_latency_seconds", "0.8"}}}});
  EXPECT_EQ(run.settled.at(0).ttfo_ms, 800);
  run.add({{1, 7, 1, "turn", 6'000, 7'000, {{"turn.number", "2"}}},
           {1, 1, 0, "conversation", 0, 9'000}});
  EXPECT_EQ(std::pair(run.of(pipeline_api).size(), run.of(task_api).size()), std::pair(1UL, 0UL));
  EXPECT_EQ(run.path(pipeline_api), (Times{{"stt", 200}, {"llm", 500}, {"tts", 100}}));
}

TEST(TraceTable, UnevenSamplingWithholdsTheVerdictAndEvenSamplingDoesNot) {
  for (const char* second : {"ot=th:c", "ot=th:0"}) {
    StoredTraces run;
    for (std::uint8_t trace = 1; const char* state : {"ot=th:c", second})
      run.add({{.trace = trace++, .id = 1, .name = "ask", .end_ms = 10, .state = state}});
    EXPECT_EQ(run.results.at(0).conditions.sampled, second == std::string_view("ot=th:0"));
  }
}

TEST(TraceTable, ACycleOfParentsAndADeepChainEnd) {
  std::vector<MadeUpSpan> spans{{1, 1, 2, "a", 0, 10}, {1, 2, 1, "b", 0, 10}};
  for (std::uint64_t id = 1; id <= 7'000; ++id) spans.push_back({2, id, id - 1, "deep", 0, 10});
  StoredTraces run;
  EXPECT_EQ(run.add(spans).too_many, 7'000 - TraceTable::most_spans_in_a_trace);
  EXPECT_EQ(run.of(task_api).size(), 2);
}

TEST(TraceTable, MemoryIsBoundedAndAForgottenTraceIsNeverCountedTwice) {
  StoredTraces run({.most_spans = 8});
  run.add(agent_trace(1));
  run.add({agent_trace(2).front(), agent_trace(2)[1], agent_trace(2)[2]});
  EXPECT_TRUE(run.table.has_room_for(4, run.at));
  EXPECT_FALSE(run.table.has_room_for(8, run.at));
  EXPECT_TRUE(run.table.has_room_for(8, run.at + 2min));
  EXPECT_EQ(run.add(agent_trace(1)).late, 4);
  run.add({agent_trace(2).back()});
  const std::vector<Record> tasks = run.of(task_api);
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks[1].task_ms, 800);
}

TEST(TraceTable, OneTenantCannotAddToAnothersTrace) {
  StoredTraces run;
  run.add({{1, 1, 0, "ask", 0, 100}}, "alice");
  run.add({{1, 2, 1, "slow", 0, 9'000}}, "bob");
  EXPECT_EQ(std::pair(run.of(task_api).at(0).tenant, run.of(task_api).at(0).task_ms),
            std::pair(std::optional<std::string>("alice"), std::optional(100.0)));
}

}  // namespace
}  // namespace tokenpace::traces
