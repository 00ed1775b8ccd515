// Tests of a whole measurement, over real sockets, against a simulator in this process.
#include "loadgen/runner/measurement.h"

#include <set>

#include "sim/endpoint.h"
#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

using sim::Fault;

struct Bench {
  sim::Settings server{.base_delay = 5ms, .tpot = 1ms};
  Conditions conditions{.output_tokens = 20, .max_requests = 4};
  Api api = Api::openai_chat;
  std::optional<Duration> timeout;
  std::optional<std::int64_t> reasoning_allowance;
  std::size_t interrupt_after = SIZE_MAX;

  std::vector<Record> records;
  results::ResultSummary summary;

  Bench& run() {
    const sim::Endpoint endpoint(server, {});
    Target target = target_from_url(endpoint.url());
    target.api = api;
    TargetState target_state(target, {.origin = target.url});
    RunContext context{
        .observer = {.on_start = [](const ResultInfo&) {},
                     .on_records =
                         [&](const std::vector<Record>& more) {
                           records.insert(records.end(), more.begin(), more.end());
                         },
                     .on_progress = [](const results::Progress&) {},
                     .interrupted = [&] { return records.size() >= interrupt_after; }}};
    const Workload workload{.input = Lengths::exactly(conditions.input_tokens.value_or(0)),
                            .output = Lengths::exactly(conditions.output_tokens.value_or(0))};
    summary =
        measure({{&target_state, conditions, workload, timeout, reasoning_allowance}}, context)
            .front();
    return *this;
  }

  Bench& with(Fault fault) {
    server.faults[fault] = 1;
    return *this;
  }

  [[nodiscard]] std::set<Status> statuses() const {
    std::set<Status> found;
    for (const Record& record : records) found.insert(record.status);
    return found;
  }

  [[nodiscard]] std::string warnings() const { return to_json(summary.warnings); }
};

TEST(Measurement, SendsExactlyTheRequestsAskedForOnAnyNumberOfThreads) {
  for (const std::int64_t threads : {1, 2}) {
    Bench bench{.conditions = {.concurrency = 2,
                               .threads = threads,
                               .output_tokens = 5,
                               .max_requests = 3,
                               .warmup = 2}};
    std::set<std::pair<std::int64_t, bool>> ids;
    for (const Record& record : bench.run().records) {
      ids.emplace(record.id, record.warmup);
      EXPECT_LE(record.in_flight, 1);
    }
    EXPECT_EQ(ids, (decltype(ids){{0, true}, {1, true}, {2, false}, {3, false}, {4, false}}));
    EXPECT_EQ(bench.summary.requests, 3);
  }
}

TEST(Measurement, FindsTheModelAndSizesColdPromptsByTheServersCount) {
  Bench bench{.conditions = {.input_tokens = 3'000, .output_tokens = 7, .max_requests = 4}};
  for (const Record& record : bench.run().records) {
    EXPECT_EQ(record.model, "sim/fast");
    EXPECT_EQ(record.input_tokens, 3'000);
    EXPECT_EQ(record.cached_tokens, 0);
    EXPECT_EQ(record.output_tokens, 7);
    EXPECT_EQ(record.connection, ConnectionUse::reused);
    EXPECT_GE(record.ttft_ms, 5);
  }
  EXPECT_TRUE(bench.summary.info.conditions.simulated);
}

TEST(Measurement, EachFaultEndsInItsOwnStatus) {
  const std::vector<std::pair<Fault, Status>> cases{{Fault::http_error, Status::http_error},
                                                    {Fault::rate_limit, Status::rate_limited},
                                                    {Fault::error_first, Status::stream_error},
                                                    {Fault::error_midway, Status::stream_error},
                                                    {Fault::empty, Status::empty},
                                                    {Fault::truncate, Status::truncated},
                                                    {Fault::reset, Status::truncated},
                                                    {Fault::split, Status::ok},
                                                    {Fault::odd_framing, Status::ok},
                                                    {Fault::huge_event, Status::ok},
                                                    {Fault::no_models, Status::ok}};
  for (const auto& [fault, status] : cases) {
    Bench bench;
    EXPECT_THAT(bench.with(fault).run().statuses(), ElementsAre(status)) << name_of(fault);
    EXPECT_EQ(bench.records.size(), 4);
  }
  EXPECT_THAT(Bench{.timeout = 30ms}.with(Fault::hang).run().statuses(),
              ElementsAre(Status::timeout));
}

TEST(Measurement, EachDoubtfulReplyBringsItsWarning) {
  const std::vector<std::pair<Fault, std::string>> cases{
      {Fault::short_output, "short_outputs"},
      {Fault::no_usage, "estimated_counts"},
      {Fault::bad_counts, "inconsistent_counts"},
      {Fault::buffer, "buffered_stream"},
      {Fault::not_json, "malformed_events"},
      {Fault::reject_ignore_eos, "refused ignore_eos"},
      {Fault::reject_stream_options, "refused stream_options"},
      {Fault::reject_max_tokens, "ignored max_tokens"}};
  for (const auto& [fault, warning] : cases) {
    Bench bench;
    EXPECT_THAT(bench.with(fault).run().warnings(), HasSubstr(warning));
    EXPECT_THAT(bench.statuses(), ElementsAre(Status::ok));
  }
}

TEST(Measurement, LeavesOutOnlyWhatTheServerRefuses) {
  EXPECT_EQ(Bench().with(Fault::reject_stream_options).run().summary.info.notes.size(), 1);
  Bench all;
  all.with(Fault::reject_stream_options)
      .with(Fault::reject_ignore_eos)
      .with(Fault::reject_max_tokens);
  EXPECT_EQ(all.run().summary.succeeded, 4);
}

TEST(Measurement, LosesNothingToAServerThatClosesAfterEveryReply) {
  Bench bench{.conditions = {.concurrency = 8, .output_tokens = 3, .max_requests = 200}};
  EXPECT_EQ(bench.with(Fault::close).run().summary.succeeded, 200);
}

TEST(Measurement, ColdConnectionsAreNewAndCarryTheirCost) {
  Bench bench{.conditions = {.output_tokens = 1, .connections = "cold", .max_requests = 3}};
  for (const Record& record : bench.run().records) {
    EXPECT_EQ(record.connection, ConnectionUse::opened);
    EXPECT_GE(record.ttft_ms, record.connect_ms.value_or(1e9) + 5);
  }
}

TEST(Measurement, AModelThatReasonsGetsRoomOnTop) {
  for (const auto style :
       {sim::ReasoningStyle::field, sim::ReasoningStyle::tags, sim::ReasoningStyle::hidden}) {
    Bench bench{.server = {.tpot = 1ms, .reasoning_tokens = 30, .reasoning_style = style}};
    for (const Record& record : bench.run().records) {
      EXPECT_EQ(record.output_tokens, 50) << name_of(style);
      EXPECT_GE(record.ttfo_ms, 30);
    }
  }
  Bench starved{.server = {.reasoning_tokens = 30}, .reasoning_allowance = 0};
  EXPECT_THAT(starved.run().warnings(), HasSubstr("no_visible_output"));
}

TEST(Measurement, EveryApiGivesTheSameCountsStreamedOrNot) {
  for (const std::string_view name : names_of(Api{})) {
    if (operation_of(name) != Operation::generation) continue;
    for (const bool stream : {true, false}) {
      Bench bench{.server = {.tpot = 1ms, .reasoning_tokens = 5},
                  .conditions = {.output_tokens = 12, .max_requests = 1, .stream = stream},
                  .api = enum_named<Api>(name).value_or(Api{})};
      const Record record = bench.run().records.at(0);
      EXPECT_EQ(std::tuple(record.status, record.input_tokens, record.output_tokens),
                std::tuple(Status::ok, 500, 17))
          << name;
      EXPECT_GE(record.ttfo_ms, 5) << name;
      EXPECT_TRUE(stream || (record.ttft_ms == record.total_ms && !record.tps)) << name;
    }
  }
}

TEST(Measurement, EveryApiTellsAnErrorAndACutFromAnEnd) {
  for (const std::string_view name : names_of(Api{})) {
    if (operation_of(name) != Operation::generation) continue;
    for (const auto& [fault, status] : {std::pair{Fault::error_midway, Status::stream_error},
                                        {Fault::truncate, Status::truncated},
                                        {Fault::empty, Status::empty},
                                        {Fault::split, Status::ok},
                                        {Fault::odd_framing, Status::ok}}) {
      Bench bench{.conditions = {.output_tokens = 4, .max_requests = 1},
                  .api = enum_named<Api>(name).value_or(Api{})};
      EXPECT_THAT(bench.with(fault).run().statuses(), ElementsAre(status))
          << name << " " << name_of(fault);
    }
  }
}

TEST(Measurement, TheWaitForAnOpenLoopsCapCounts) {
  Bench bench{.server = {.base_delay = 50ms},
              .conditions = {.concurrency = 1,
                             .rate = 100,
                             .output_tokens = 1,
                             .max_requests = 8,
                             .arrivals = "constant"}};
  const Record last = bench.run().records.back();
  EXPECT_EQ(last.scheduled_at - bench.records.front().scheduled_at, 70ms);
  EXPECT_GE(last.ttft_ms.value_or(0) + last.send_lag_ms.value_or(0), 330);
  EXPECT_GE(last.ttft_ms, last.cap_wait_ms.value_or(1e9) + 49.9);
  for (const Record& record : bench.records) EXPECT_EQ(record.in_flight, 0);
}

TEST(Measurement, ARequestThatOutwaitsItsTimeoutIsNeverSent) {
  Bench bench{.server = {.stall_share = 1, .stall = 1min, .stall_after_tokens = 1},
              .conditions = {.concurrency = 1,
                             .rate = 1e6,
                             .threads = 2,
                             .output_tokens = 2,
                             .max_requests = 50},
              .timeout = 300ms};
  EXPECT_THAT(bench.run().statuses(), ElementsAre(Status::timeout));
  EXPECT_EQ(bench.summary.requests, 50);
  EXPECT_GT(std::ranges::count_if(bench.records, [](const Record& r) { return !r.connection; }), 0);
}

TEST(Measurement, ATaskIsTimedWholeAndOneThatTheLimitCutsIsNot) {
  Bench bench{.conditions = {.output_tokens = 5,
                             .max_requests = 7,
                             .steps = 3,
                             .step_tokens = 100,
                             .tool_time_ms = 20}};
  const std::vector<Record>& records = bench.run().records;
  ASSERT_EQ(records.size(), 7);
  EXPECT_EQ(bench.summary.task_ms.n, 2);
  EXPECT_GE(records[2].task_ms, records[0].total_ms.value_or(0) + records[1].total_ms.value_or(0) +
                                    records[2].total_ms.value_or(0) + 39.9);
  EXPECT_NEAR(static_cast<double>(records[1].input_tokens.value_or(0)), 500 + 5 + 100 + 8, 4);
  EXPECT_EQ(std::tuple(records[4].task, records[4].step, records[4].cache),
            std::tuple(3, 1, CacheState::hit));
  EXPECT_EQ(records[3].cache, CacheState::miss);
  EXPECT_THAT(bench.warnings(), Not(HasSubstr("cache_hits")));
}

TEST(Measurement, AWarmRunSharesItsPrefixOnEveryApiThatReportsIt) {
  for (const Api api : {Api::openai_chat, Api::openai_completions, Api::openai_responses,
                        Api::anthropic, Api::gemini}) {
    Bench bench{.conditions = {.input_tokens = 2'000,
                               .output_tokens = 2,
                               .cache_mode = "warm",
                               .max_requests = 2,
                               .cache_share = 0.75},
                .api = api};
    for (const Record& record : bench.run().records) {
      EXPECT_NEAR(static_cast<double>(record.input_tokens.value_or(0)), 2'000, 20) << name_of(api);
      EXPECT_NEAR(static_cast<double>(record.cached_tokens.value_or(0)), 1'500, 32) << name_of(api);
    }
  }
}

TEST(Measurement, TheWaitInTheServersQueueCounts) {
  Bench bench{.server = {.base_delay = 50ms, .slots = 1, .report_timings = true},
              .conditions = {.concurrency = 4, .output_tokens = 1, .max_requests = 4}};
  for (const Record& record : bench.run().records) {
    EXPECT_GE(record.ttft_ms, record.server_queue_ms.value_or(1e9) + 49.9);
  }
  EXPECT_GE(bench.summary.duration_s, 0.2);
}

TEST(Measurement, AContextThatOnlyTheOutputOverflowsEndsTheRunEarly) {
  Bench bench{.server = {.context = 510}, .conditions = {.max_requests = 100'000}};
  EXPECT_EQ(bench.run().summary.info.ending, StopReason::failing);
  EXPECT_LT(bench.records.size(), 100'000);
}

TEST(Measurement, AnInterruptRecordsEveryRequestThatWasSent) {
  Bench bench{
      .conditions = {.concurrency = 4, .threads = 2, .output_tokens = 20, .max_requests = 100'000},
      .interrupt_after = 5};
  std::set<std::int64_t> ids;
  for (const Record& record : bench.run().records) ids.insert(record.id);
  EXPECT_EQ(bench.summary.info.ending, StopReason::interrupted);
  EXPECT_EQ(*ids.rbegin() + 1, std::ssize(bench.records));
  EXPECT_EQ(bench.summary.failed, 0);
}

}  // namespace
}  // namespace tokenpace::loadgen
