// Tests of importing each format of results, from small made-up files.
#include "store/import/results_file.h"

#include "store/record_file.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::imports {
namespace {

// The first result of a file's only run.
struct Imported {
  Run run;
  ResultInfo info;
  std::vector<Record> records;
  std::vector<std::string> notes;
};

Imported import_path(const std::string& path) {
  const auto database = read_results_file(path);
  EXPECT_EQ(database->runs().size(), 1);
  Imported found{.run = database->runs().at(0)};
  found.info = database->results(found.run.id).at(0);
  database->for_each_record(found.run.id, found.info.index,
                            [&](const Record& record) { found.records.push_back(record); });
  for (const Warning& note : found.info.notes) found.notes.push_back(note.code);
  return found;
}

Imported import_text(std::string_view text) {
  return import_path(Scratch().file("results.json", text));
}

std::string refusal_of(std::string_view text) {
  return error_from([&] { import_text(text); });
}

TEST(ImportVllm, ConvertsSecondsAndOrdersRequestsByTheirStart) {
  const Imported found = import_text(R"({"date":"20260102-030405","backend":"openai-chat",
    "model_id":"m","request_rate":"inf","max_concurrency":2,"duration":5,
    "ttfts":[0.25,0.5,0],"itls":[[0.01,0.03],[0.02],[]],"latencies":[0.3,0.52,0],
    "input_lens":[7,8,9],"output_lens":[3,2,0],"start_times":[101,100,102],
    "errors":["","","Too Many Requests"]})");
  EXPECT_EQ(found.run.source, "vllm");
  EXPECT_EQ(found.run.started_at, parse_time("2026-01-02T03:04:00.000000Z"));
  EXPECT_EQ(found.info.conditions.api, "openai-chat");
  EXPECT_EQ(found.info.conditions.concurrency, 2);
  EXPECT_EQ(found.info.conditions.rate, std::nullopt);
  ASSERT_EQ(found.records.size(), 3);
  EXPECT_EQ(found.records[0].input_tokens, 8);
  const Record& second = found.records[1];
  EXPECT_EQ(second.ttft_ms, 250);
  EXPECT_EQ(second.total_ms, 290);
  EXPECT_EQ(second.max_gap_ms, 30);
  EXPECT_EQ(second.tps, 50);
  EXPECT_EQ(found.records[2].status, Status::rate_limited);
  EXPECT_EQ(found.records[2].ttft_ms, std::nullopt);
  EXPECT_THAT(found.notes, ElementsAre("ttfo_assumed", "not_converted"));
}

TEST(ImportVllm, AnEventWithOnlyARoleIsNotTheFirstToken) {
  const Imported found = import_text(
      R"({"backend":"openai-chat","ttfts":[0.01],"itls":[[0.4,0.01,0.01]],"output_lens":[3]})");
  EXPECT_EQ(found.records.at(0).ttft_ms, 410);
  EXPECT_EQ(found.records.at(0).max_gap_ms, 10);
  EXPECT_THAT(found.notes, Contains("role_event"));
  EXPECT_TRUE(found.info.conditions.undated);
}

TEST(ImportVllm, CountsTheWaitForItsCapOrSaysThatItIsMissing) {
  const std::string opening =
      R"({"request_rate":4,"max_concurrency":1,"ttfts":[0.1],"itls":[[0.01]],"output_lens":[2])";
  const Imported known = import_text(opening + R"(,"queue_times":[2]})");
  EXPECT_EQ(known.records.at(0).ttft_ms, 2'100);
  EXPECT_THAT(known.notes, Not(Contains("cap_wait_missing")));
  EXPECT_THAT(import_text(opening + "}").notes, Contains("cap_wait_missing"));
}

TEST(ImportSglang, KeepsItsDurationSinceItHasNoDates) {
  const Imported found = import_text(
      R"({"total_output_tokens_retokenized":3,"backend":"sglang-oai","request_rate":2,"duration":9,)"
      R"("server_info":{"model_path":"m"},"ttfts":[0.1],"itls":[[0.02,0.02]],"output_lens":[3]})");
  EXPECT_EQ(found.run.source, "sglang");
  EXPECT_EQ(found.info.conditions.target, "m");
  EXPECT_EQ(found.info.conditions.api, "openai-completions");
  EXPECT_EQ(found.info.conditions.rate, 2);
  EXPECT_TRUE(found.info.conditions.undated);
  EXPECT_EQ(found.info.probes.reported_duration_ms, 9'000);
  EXPECT_EQ(found.records.at(0).total_ms, 140);
  EXPECT_EQ(found.records.at(0).in_flight, std::nullopt);
}

TEST(ImportAiperf, ReadsEachValueInItsOwnUnit) {
  const Imported found = import_text(
      R"({"metadata":{"request_start_ns":1700000000000001000,"benchmark_phase":"warmup"},"metrics":{)"
      R"("time_to_first_token":{"value":200000,"unit":"us"},"request_latency":{"value":1,"unit":"s"},)"
      R"("usage_completion_tokens":{"value":9}}})"
      "\n"
      R"({"metadata":{"request_start_ns":1700000000500000000},"error":{"code":503,"message":"busy"}})"
      "\n"
      R"({"metadata":{"request_start_ns":1700000002000000000,"was_cancelled":true}})"
      "\n");
  ASSERT_EQ(found.records.size(), 3);
  const Record& first = found.records[0];
  EXPECT_TRUE(first.warmup);
  EXPECT_EQ(first.started_at, WallTime(1'700'000'000s + 1us));
  EXPECT_EQ(first.ttft_ms, 200);
  EXPECT_EQ(first.tpot_ms, 100);
  EXPECT_EQ(found.records[1].status, Status::http_error);
  EXPECT_EQ(found.records[1].http_status, 503);
  EXPECT_EQ(found.records[1].in_flight, 1);
  EXPECT_EQ(found.records[2].status, Status::cancelled);
  EXPECT_THAT(found.notes, Contains("cut_off"));
  EXPECT_EQ(found.info.conditions.concurrency, std::nullopt);
}

TEST(ImportGuidellm, ReadsItsLoadAndKeepsNoCredentials) {
  const Imported found = import_text(R"({"benchmarks":[{
    "config":{"backend":{"target":"http://me:secret@localhost:1","model":"m"},
              "strategy":{"type_":"poisson","rate":3}},
    "metrics":{"request_totals":{"total":50,"errored":1}},
    "requests":{
      "successful":[{"info":{"timings":{"request_start":1700000000,"last_token_iteration":1700000001}},
        "request_latency":1.5,"time_to_first_token_ms":200,"inter_token_latency_ms":20,"output_tokens":41}],
      "errored":[{"info":{"timings":{"request_start":1700000002},
        "error":"Server error '502 Bad Gateway' for url 'http://localhost:1/?key=secret'"}}],
      "incomplete":[{}]}}]})");
  EXPECT_THAT(found.info.conditions.target,
              AllOf(HasSubstr("localhost"), Not(HasSubstr("secret"))));
  EXPECT_EQ(found.info.conditions.rate, 3);
  EXPECT_TRUE(found.info.conditions.sampled);
  ASSERT_EQ(found.records.size(), 2);
  EXPECT_EQ(found.records[0].total_ms, 1'000);
  EXPECT_EQ(found.records[0].duration_ms, 1'500);
  EXPECT_EQ(found.records[0].tps, 50);
  EXPECT_EQ(found.records[1].http_status, 502);
  EXPECT_THAT(found.records[1].error.value_or("secret"), Not(HasSubstr("secret")));
}

TEST(ImportOwn, AnExportComesBackWholeInBothFormats) {
  const Scratch scratch;
  const tokenpace::Run run{.id = "abc",
                           .source = "a later command",
                           .started_at = good_record(0).started_at,
                           .tags = {{"k", "é, \"v\""}},
                           .command = "tokenpace bench"};
  const ResultInfo info{.conditions = {.target = "t", .budget = "ttft=1s"},
                        .probes = {.listing_ms = 2},
                        .notes = {{"a_later_code", "Text."}},
                        .ending = StopReason::decided};
  std::vector records{good_record(0), failed_record(1)};
  records[1].error = "=1+1, \"quoted\"";
  for (const char* name : {"records.jsonl", "records.csv"}) {
    const std::string path = scratch.file(name, "");
    store::RecordFile file(path);
    file.begin_result(run, info, store::RecordFile::Written::afterwards);
    for (const Record& record : records) file.add(record);
    file.flush();
    const Imported found = import_path(path);
    EXPECT_EQ(found.run, run) << name;
    EXPECT_EQ(found.info, info) << name;
    EXPECT_EQ(found.records, records) << name;
  }
}

constexpr std::string_view own_line =
    R"({"run":"r","source":"bench","result":0,"id":0,"position":0,"status":"timeout",)"
    R"("started_at":"2026-01-02T03:04:05.000000Z","conditions":{"target":"t","max_requests":2}})"
    "\n";

TEST(ImportOwn, AFileThatStopsShortOfItsPlanIsUnfinished) {
  EXPECT_EQ(import_text(own_line).info.ending, StopReason::unfinished);
}

TEST(ImportAny, TheSameFileIsTheSameRunAndAnotherIsNot) {
  const auto id_for = [](const std::string& ttft) {
    return import_text(R"({"ttfts":[)" + ttft + R"(],"itls":[[]],"output_lens":[1]})").run.id;
  };
  EXPECT_EQ(id_for("0.1"), id_for("0.1"));
  EXPECT_NE(id_for("0.1"), id_for("0.2"));
}

TEST(ImportAny, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"total_input_tokens":5})", "--save-detailed"},
      {R"({"total_output_tokens_retokenized":5})", "--output-details"},
      {R"({"aiperf_version":"1"})", "profile_export.jsonl"},
      {R"({"benchmarks":[]})", "lists no requests"},
      {R"({"schema":1,"results":[]})", "--json printed"},
      {R"({"ttfts":[1,1],"itls":[[]],"output_lens":[1,1]})", "itls has 1 entries"},
      {R"({"ttfts":[-1],"itls":[[]],"output_lens":[1]})", "request 1: ttfts cannot be -1"},
      {R"({"metadata":{"request_start_ns":1},"metrics":{"request_latency":{"value":1,"unit":"kg"}}})",
       "no unit of time"},
      {std::string(own_line) + std::string(own_line), "in the file twice"}};
  for (const auto& [text, said] : cases) EXPECT_THAT(refusal_of(text), HasSubstr(said)) << text;
}

}  // namespace
}  // namespace tokenpace::imports
