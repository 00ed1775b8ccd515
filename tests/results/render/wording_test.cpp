#include "results/render/wording.h"

#include "results/render/labels.h"
#include "results/render/shortfall.h"
#include "support/expect.h"
#include "support/summaries.h"

namespace tokenpace::results {
namespace {

TEST(Wording, ARateAndATimeHaveTheirUnits) {
  EXPECT_EQ(metric_figure(Metric::ttft, 182.4), "182 ms");
  EXPECT_EQ(metric_figure(Metric::total, 1'240), "1.24 s");
  EXPECT_EQ(metric_figure(Metric::tps, 41.23), "41.2 /s");
}

TEST(Wording, OneFailureNeverReadsAsFullSuccess) {
  EXPECT_EQ(metric_figure(Metric::success, 100), "100%");
  EXPECT_EQ(metric_figure(Metric::success, 99.999), "99.99%");
  EXPECT_EQ(metric_figure(Metric::success, 98.6301), "98.63%");
}

TEST(Wording, ABudgetIsSpeltOutForEachShareOfRequests) {
  EXPECT_EQ(describe_budget("voice"),
            "voice (for 95% of requests, first output at most 300 ms, token rate at least 100 "
            "tokens per second, whole reply at most 2 s)");
  EXPECT_EQ(describe_budget("ttft.p99=1s,total.p50=2s"),
            "ttft.p99=1s,total.p50=2s (for 50% of requests, whole reply at most 2 s; for 99% of "
            "requests, first token at most 1 s)");
}

TEST(Wording, TheLoadSaysHowRequestsArrived) {
  EXPECT_EQ(describe_load({.concurrency = 8, .timeout_ms = 30'000}),
            "concurrency 8, warm connections, 30 s timeout");
  EXPECT_EQ(
      describe_load({.concurrency = 64, .rate = 2.5, .timeout_ms = 500, .arrivals = "poisson"}),
      "2.5 requests per second (poisson), concurrency at most 64, warm connections, 500 ms "
      "timeout");
  EXPECT_EQ(describe_load({.route = "chat"}), "live traffic to the route chat");
}

TEST(Wording, TheRequestsSayWhereTheirPromptsCameFrom) {
  EXPECT_EQ(describe_requests({.input_tokens = 4'000, .stream = false}),
            "4,000 tokens in, 200 out, cold cache, openai-chat, not streamed");
  EXPECT_EQ(describe_requests({.cache_mode = "natural", .prompts = "q.csv", .prompt_count = 1}),
            "1 prompt from q.csv, up to 200 tokens out, natural cache, openai-chat");
}

TEST(Wording, AnUnknownConditionIsLeftOutRatherThanShownAsItsDefault) {
  Conditions conditions{.imported = "GuideLLM"};
  for (const char* name : {"cache_mode", "api", "connections", "timeout_ms", "concurrency"})
    conditions.forget(name);
  EXPECT_EQ(describe_requests(conditions), "as GuideLLM sent and timed them");
  EXPECT_EQ(describe_load(conditions), "not recorded");
}

TEST(Wording, FailedRequestsAreNamedAsTheReasonForAFail) {
  EXPECT_EQ(reason_of(MadeUpResult{.failures = 40}.summary()),
            "40 of 100 requests failed, where the budget asks that 95% succeed.");
  EXPECT_EQ(reason_of(MadeUpResult{}.summary()), "");
}

TEST(Labels, NameOnlyWhatDiffersAndAreNeverTheSame) {
  EXPECT_THAT(labels_of(made_up_run({{}, {.concurrency = 8}})),
              ElementsAre("concurrency 1", "concurrency 8"));
  EXPECT_THAT(labels_of(made_up_run({{"a"}, {.target = "b", .concurrency = 8}})),
              ElementsAre("a, concurrency 1", "b, concurrency 8"));
  EXPECT_THAT(labels_of(made_up_run({{}, {}})), ElementsAre("t", "t (2)"));
}

TEST(Labels, AListIsCutOnlyWhereThatSavesTwoNames) {
  EXPECT_EQ(few_of({"a", "b", "c", "d", "e"}), "a, b, c, d, e");
  EXPECT_EQ(few_of({"a", "b", "c", "d", "e", "f"}), "a, b, c, d and 2 more");
}

}  // namespace
}  // namespace tokenpace::results
