#include "results/summary/summary.h"

#include "results/render/headline.h"
#include "results/render/json_report.h"
#include "results/render/progress_line.h"
#include "results/render/terminal.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

ResultInfo voice() {
  return {.conditions = {.target = "t", .output_tokens = 101, .budget = "voice"},
          .ending = StopReason::limit};
}

ResultSummary summary_of(auto change, const ResultInfo& info = voice(), std::int64_t count = 100) {
  return summarise(info, observe(count, [&](std::int64_t id) {
                     Record record = good_record(id);
                     change(record);
                     return record;
                   }));
}

std::vector<std::string> codes(const ResultSummary& summary) {
  std::vector<std::string> found;
  found.reserve(summary.warnings.size());
  for (const Warning& warning : summary.warnings) found.push_back(warning.code);
  return found;
}

Verdict verdict_of(const ResultSummary& summary) {
  return summary.judgement.value_or(Judgement{}).verdict;
}

TEST(Summary, CountsFailuresButNotWarmUpAndTakesFiguresFromSuccesses) {
  const ResultSummary summary = summary_of(
      [](Record& record) {
        record =
            record.id == 5 ? failed_record(5) : good_record(record.id, record.id == 10 ? 500 : 100);
        record.warmup = record.id == 0;
      },
      voice(), 11);
  EXPECT_EQ(summary.requests, 10);
  EXPECT_EQ(summary.failed, 1);
  EXPECT_EQ(summary.ttft_ms.n, 9);
  EXPECT_DOUBLE_EQ(summary.duration_s.value(), 10);
  EXPECT_DOUBLE_EQ(summary.requests_per_s.value_or(0), 0.9);
  EXPECT_DOUBLE_EQ(summary.output_tokens_per_s.value_or(0), 90.9);
  EXPECT_DOUBLE_EQ(summary.goodput_per_s.value_or(0), 0.8);
  EXPECT_EQ(summary.observed[0], std::nullopt);  // the slowest 5% includes the failure
}

TEST(Warnings, ASoundRunHasNone) {
  EXPECT_THAT(codes(summary_of([](Record&) {})), IsEmpty());
}

TEST(Warnings, EachReasonForDoubtHasItsOwn) {
  const std::vector<std::pair<std::string, void (*)(Record&)>> cases{
      {"cache_hits", [](Record& r) { r.cache = CacheState::hit; }},
      {"short_outputs", [](Record& r) { r.output_tokens = 10; }},
      {"long_outputs", [](Record& r) { r.output_tokens = r.streamed_tokens = r.deliveries = 400; }},
      {"buffered_stream", [](Record& r) { r.deliveries = 1; }},
      {"buffered_stream", [](Record& r) { r.deliveries = 5; }},
      {"implausible_rate", [](Record& r) { r.tps = 2'000; }},
      {"content_filter", [](Record& r) { r.finish_reason = "content_filter"; }},
      {"inconsistent_counts", [](Record& r) { r.streamed_tokens = 85; }},
      {"estimated_counts", [](Record& r) { r.tokens_estimated = true; }},
      {"inconsistent_counts", [](Record& r) { r.cached_tokens = 501; }},
      {"inconsistent_counts", [](Record& r) { r.reasoning_tokens = 102; }},
      {"no_visible_output", [](Record& r) { r.ttfo_ms.reset(); }},
      {"malformed_events", [](Record& r) { r.malformed_events = 1; }},
      {"input_length", [](Record& r) { r.input_tokens = 300; }},
      {"failed_requests", [](Record& r) { r = r.id == 3 ? failed_record(3) : r; }},
      {"bursty", [](Record& r) { r.tps = r.id < 6 ? 10 : 200; }}};
  for (const auto& [code, change] : cases)
    EXPECT_THAT(codes(summary_of(change)), ElementsAre(code));
  EXPECT_THAT(codes(summary_of([](Record&) {}, voice(), 71)), ElementsAre("few_samples"));
}

TEST(Warnings, AClientThatFellBehindDecidesNothing) {
  const ResultSummary late_sends = summary_of([](Record& r) { r.send_lag_ms = 60; });
  const ResultSummary late_reads = summary_of([](Record& r) {
    r.timing_uncertain = r.id % 10 == 0;
    r.read_lag_ms = r.timing_uncertain ? 50 : 0;
  });
  for (const ResultSummary& summary : {late_sends, late_reads}) {
    EXPECT_THAT(codes(summary), ElementsAre("client_overloaded"));
    EXPECT_EQ(verdict_of(summary), Verdict::undecided);
  }
  EXPECT_EQ(verdict_of(summary_of([](Record& r) { r.send_lag_ms = r.id == 0 ? 60 : 0.1; })),
            Verdict::pass);
}

TEST(Warnings, ARunThatEndsInItsRampCannotPassButCanFail) {
  ResultInfo info = voice();
  info.conditions.concurrency = 16;
  info.conditions.ramp_ms = 60'000;
  const ResultSummary light = summary_of([](Record&) {}, info);
  EXPECT_EQ(verdict_of(light), Verdict::undecided);
  EXPECT_THAT(codes(light), ElementsAre("load_not_reached"));
  EXPECT_EQ(verdict_of(summary_of([](Record& r) { r.tps = 1; }, info)), Verdict::fail);
  EXPECT_EQ(verdict_of(summary_of([](Record&) {}, info, 120)), Verdict::pass);
}

TEST(Warnings, SayWhenTheRoundTripAloneCausesAMiss) {
  const auto at = [](double ttft_ms, double rtt_ms, std::optional<double> listing_ms = {}) {
    ResultInfo info = voice();
    info.probes.listing_ms = listing_ms;
    return render_warnings(summary_of(
                               [&](Record& r) {
                                 r = good_record(r.id, ttft_ms);
                                 r.rtt_ms = rtt_ms;
                               },
                               info),
                           {});
  };
  EXPECT_THAT(at(420, 320),
              HasSubstr("round trip takes 320 ms, which by itself is over the 300 ms"));
  EXPECT_THAT(at(900, 320), HasSubstr("which by itself is over"));
  EXPECT_THAT(at(350, 100), HasSubstr("round trip takes 100 ms, which by itself causes the miss"));
  EXPECT_THAT(at(420, 0.1, 320), HasSubstr("(the model list) takes 320 ms"));
  EXPECT_EQ(at(450, 100), "");
  EXPECT_EQ(at(250, 200), "");
  EXPECT_EQ(at(420, 0.1, 900), "");  // a slow list says nothing about the network
}

TEST(Summary, AnInterruptedRunIsJudgedAsIfItHadBeenWatched) {
  ResultInfo info = voice();
  EXPECT_EQ(verdict_of(summary_of([](Record&) {}, info, 60)), Verdict::pass);
  info.ending = StopReason::interrupted;
  EXPECT_EQ(verdict_of(summary_of([](Record&) {}, info, 60)), Verdict::undecided);
}

TEST(Report, SeventyOneRequestsGiveNoConfidentTail) {
  const ResultSummary summary = summary_of(
      [](Record& r) { r = good_record(r.id, 100 + static_cast<double>(r.id * 37 % 71)); }, voice(),
      71);
  EXPECT_THAT(render_findings(summary, {}),
              testing::ContainsRegex("First token +135 ms +~167 ms +16. ms to \\? +– +170 ms"));
  EXPECT_THAT(render_json({.results = {summary}}), HasSubstr(R"("p99":[167,null])"));
}

TEST(Report, TheVerdictNamesTheClauseThatDecidedIt) {
  EXPECT_THAT(
      render_findings(summary_of([](Record& r) { r.tps = 80; }), {}),
      HasSubstr("FAIL  t misses the budget voice: 0 of 100 requests reached 100 tokens per second, "
                "where 95% must."));
}

TEST(Report, StoredTextCannotSteerTheTerminal) {
  const Conditions conditions{.target = "\x1b[2J", .model = "\x1b]0;x\a", .region = "\x1b[1m"};
  EXPECT_THAT(render_conditions(conditions, {}), Not(HasSubstr("\x1b")));
}

TEST(Report, ProgressIsAPlainLineEveryFewSecondsOffATerminal) {
  const Instant start;
  const Progress progress{
      .phase = Progress::Phase::measuring, .requests = 12, .likely_left = 30s, .most_left = 9min};
  ProgressLine plain({}, start);
  EXPECT_EQ(plain.update(progress, start + 4s), "");
  EXPECT_EQ(plain.update(progress, start + 5s),
            "progress: 12 done, about 30 s left (at most 9 min)\n");

  ProgressLine narrow({.terminal = true, .width = 30}, start);
  const std::string line = narrow.update(progress, start + 1s);
  EXPECT_THAT(line, AllOf(testing::StartsWith("\r"), HasSubstr("12 done"), Not(HasSubstr("\x1b"))));
  EXPECT_LE(display_width(line), 30);
}

TEST(Headline, AGatewaysOwnCallsAreNoRouteThatLacksABudget) {
  RunSummary summary{.run = {.source = "serve"}};
  for (const std::string route : {"a", "b", "b (embedding)"}) {
    ResultInfo info = voice();
    info.conditions.route = route;
    if (route.size() > 1) info.conditions.budget.reset();
    summary.results.push_back(summary_of([](Record&) {}, info));
  }
  EXPECT_THAT(headline_of(summary).sentences,
              testing::ElementsAre("Both results meet the budget voice."));
}

}  // namespace
}  // namespace tokenpace::results
