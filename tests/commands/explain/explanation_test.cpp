#include "commands/explain/explanation.h"

#include <cmath>

#include "base/random.h"
#include "commands/tokens/prediction.h"
#include "llm/dialect/engine_metrics.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::explain {
namespace {

// Made-up results of a server with known parts.
class Explain : public testing::Test {
 protected:
  using Change = std::function<void(Record&)>;

  static void delay(Record& record, double ms) {
    record.ttfo_ms = record.ttft_ms = *record.ttft_ms + ms;
    record.duration_ms = *record.ttft_ms + 500;
    record.total_ms = record.duration_ms;
  }

  void add(
      const Conditions& conditions, std::int64_t tokens, int count,
      const Change& change = [](Record&) {}) {
    results.push_back({.index = std::ssize(results),
                       .conditions = conditions,
                       .probes = {.listing_ms = round_trip_ms}});
    for (int i = 0; i < count; ++i) {
      Record record = good_record(i, 0);
      record.result = results.back().index;
      record.input_tokens =
          tokens > 0 ? tokens : 100 + static_cast<std::int64_t>(random.next() % 2'000);
      const auto length = static_cast<double>(*record.input_tokens);
      delay(record, round_trip_ms + ((fixed_ms + (length * (ms_per_token + (bend * length)))) *
                                     std::exp(0.05 * random.normal())));
      record.started_at = clock;
      change(record);
      clock = record.started_at + std::chrono::milliseconds{std::llround(*record.duration_ms)};
      log.add(record.result, record);
    }
  }

  void add_idle_stages() {
    add({.purpose = Purpose::unloaded}, 1'000, 60);
    add({.purpose = Purpose::lengths}, 48, 30);
    add({.purpose = Purpose::lengths}, 500, 30);
  }

  [[nodiscard]] Explanation explained() const {
    Explanation found = explain_wait(log.phases(results), 95).value_or(Explanation{});
    for (const Split& split : {found.mean, found.tail}) {
      double sum = 0;
      for (const auto& part : split.parts_ms) sum += part.value_or(0);
      EXPECT_NEAR(sum, split.wait_ms, 1e-6);
    }
    return found;
  }

  static std::vector<std::string> codes(const auto& items) {
    std::vector<std::string> all;
    all.reserve(items.size());
    for (const auto& item : items) all.push_back(item.code);
    return all;
  }

  double round_trip_ms = 0, fixed_ms = 50, ms_per_token = 0.1, bend = 0;
  Random random{1};
  WallTime clock{std::chrono::hours{480'000}};
  WaitLog log;
  std::vector<ResultInfo> results;
};

TEST_F(Explain, SplitsFifteenHundredMillisecondsIntoItsThreeParts) {
  round_trip_ms = 300;
  fixed_ms = 0;
  ms_per_token = 0.8;
  add_idle_stages();
  add({.concurrency = 6, .purpose = Purpose::loaded}, 1'000, 100,
      [](Record& record) { delay(record, 400); });
  const Explanation found = explained();
  EXPECT_NEAR(found.mean.ms(Part::network), 300, 3);
  EXPECT_NEAR(found.mean.ms(Part::queue), 400, 20);
  EXPECT_NEAR(found.mean.ms(Part::prefill), 800, 20);
  EXPECT_FALSE(found.mean.knows(Part::cold_start));
  EXPECT_EQ(found.advice.front().code, "prompt_caching");
}

TEST_F(Explain, WhereMostOfTheWaitIsQueueAFasterModelIsNotTheAdvice) {
  add_idle_stages();
  add({.concurrency = 6, .purpose = Purpose::loaded}, 1'000, 100,
      [](Record& record) { delay(record, 225); });
  EXPECT_EQ(explained().advice.front().code, "more_replicas");
  EXPECT_THAT(codes(explained().advice), Not(Contains("smaller_model")));
}

TEST_F(Explain, FollowsAPrefillThatIsNotLinear) {
  bend = 0.0005;
  add_idle_stages();
  const Explanation found = explained();
  EXPECT_NEAR(found.mean.ms(Part::prefill), 600, 20);
  EXPECT_NEAR(
      std::ranges::find(found.advice, "shorter_prompt", &Advice::code)->saved_ms.value_or(0), 425,
      25);
}

TEST_F(Explain, AStallIsNeitherQueueNorPrefillAndCallsForHedging) {
  const auto stall = [](Record& record) { delay(record, record.id % 12 == 0 ? 2'000 : 0); };
  add({.purpose = Purpose::unloaded}, 1'000, 60, stall);
  add({.purpose = Purpose::lengths}, 48, 60, stall);
  add({.concurrency = 4, .purpose = Purpose::loaded}, 1'000, 120, stall);
  const Explanation found = explained();
  EXPECT_NEAR(found.tail.ms(Part::prefill), 100, 5);
  EXPECT_EQ(found.tail.ms(Part::queue), 0);
  EXPECT_EQ(found.advice.front().code, "hedging");
}

TEST_F(Explain, RareStallsThatAFewIdleRequestsMissedAreNoQueue) {
  add({.rate = 20}, 1'000, 400, [](Record& record) {
    record.in_flight = record.id < 6 ? 0 : 1 + (record.id % 7);
    delay(record, record.id % 20 == 19 ? 2'000 : 0);
  });
  const Explanation found = explained();
  EXPECT_EQ(found.mean.ms(Part::queue), 0);
  EXPECT_EQ(found.tail.ms(Part::queue), 0);
  EXPECT_EQ(found.advice.front().code, "hedging");
  EXPECT_THAT(found.limits, testing::Contains(testing::HasSubstr("far slower than the rest")));
}

TEST_F(Explain, RareDelaysThatComeWithLoadAreAQueue) {
  add({.rate = 20}, 1'000, 400, [](Record& record) {
    record.in_flight = record.id < 6 ? 0 : 1 + (record.id % 20);
    delay(record, record.in_flight == 20 ? 2'000 : 0);
  });
  EXPECT_NEAR(explained().mean.ms(Part::queue), 100, 10);
}

TEST_F(Explain, ABrokenPrefixIsNamedInPlaceOfCaching) {
  add({}, 0, 100, [](Record& record) {
    if (record.id % 2 == 0) record.prefix_break = record.id % 10 == 0 ? "a tool" : "the date";
  });
  const Explanation found = explained();
  const auto advice = std::ranges::find(found.advice, "steady_prefix", &Advice::code);
  ASSERT_NE(advice, found.advice.end());
  EXPECT_THAT(advice->evidence,
              testing::AllOf(testing::StartsWith("50%"), testing::HasSubstr("in the date")));
  EXPECT_NEAR(advice->saved_ms.value_or(0), 0.5 * 0.9 * found.mean.ms(Part::prefill), 3);
  EXPECT_THAT(codes(found.advice), testing::Not(testing::Contains("prompt_caching")));
}

TEST_F(Explain, ACacheThatAlreadyWorksOnRealTrafficHasNothingMoreToSave) {
  add({.route = "chat"}, 0, 100, [](Record& record) {
    record.cached_tokens = *record.input_tokens * 15 / 100;
    record.cache = CacheState::miss;
  });
  EXPECT_THAT(codes(explained().advice), Not(Contains("prompt_caching")));
}

TEST_F(Explain, WithNoHitsTheSavingIsUnknownAndOnlyAProviderGetsMarkers) {
  for (const char* api : {"openai-chat", "anthropic"}) {
    log = {};
    results.clear();
    add({.api = api, .route = "chat"}, 0, 100);
    const Explanation found = explained();
    const auto advice = std::ranges::find(found.advice, "prompt_caching", &Advice::code);
    ASSERT_NE(advice, found.advice.end());
    EXPECT_EQ(advice->saved_ms, std::nullopt);
    EXPECT_EQ(advice->route.size(), found.conditions.api == "anthropic" ? 1 : 0);
  }
}

TEST_F(Explain, OfAGatewaysTrafficItTakesTheCallsThatUsersWaitFor) {
  add({.api = "openai-embeddings", .stream = false, .route = "embed"}, 0, 300);
  EXPECT_THAT(codes(explained().advice),
              testing::AllOf(Not(Contains("streaming")), Not(Contains("prompt_caching"))));
  add({.route = "bulk"}, 0, 200, [](Record& record) { record.priority = "batch"; });
  add({.route = "chat"}, 0, 50);
  EXPECT_EQ(explained().conditions.route, "chat");
}

TEST_F(Explain, AWholeToolCallIsNotABufferedStream) {
  add({}, 1'000, 30, [](Record& record) {
    record.tpot_ms = record.tps = record.max_gap_ms = std::nullopt;
    record.deliveries.reset();
  });
  EXPECT_THAT(codes(explained().advice), Not(Contains("stop_buffering")));
  EXPECT_THAT(explained().limits, Contains(HasSubstr("Tool calls come whole")));
}

TEST_F(Explain, FindsAPrefillThatComesInChunksOrSaysThatItCannot) {
  ms_per_token = 0;
  fixed_ms = 400;
  const auto chunked = [](Record& record) {
    delay(record, 200 * std::ceil(static_cast<double>(*record.input_tokens) / 512));
  };
  add({.purpose = Purpose::unloaded}, 500, 60, chunked);
  add({.purpose = Purpose::lengths}, 48, 30, chunked);
  add({.purpose = Purpose::lengths}, 0, 40, chunked);
  const Explanation found = explained();
  EXPECT_NEAR(found.mean.ms(Part::prefill), 200, 15);
  EXPECT_THAT(codes(found.advice), Not(Contains("shorter_prompt")));

  // One chunk of 1,024 more, or three of 512?
  log = {};
  results.clear();
  fixed_ms = 600;
  for (const std::int64_t tokens : {48, 250, 500, 2'000})
    add({.purpose = tokens == 500 ? Purpose::unloaded : Purpose::lengths}, tokens, 60,
        [](Record& record) { delay(record, record.input_tokens > 1'024 ? 6'000 : 3'000); });
  EXPECT_FALSE(explained().mean.knows(Part::prefill));
  EXPECT_THAT(explained().limits, Contains(HasSubstr("grows in steps")));
  EXPECT_THAT(codes(explained().advice), Not(Contains("smaller_model")));
}

TEST_F(Explain, HiddenReasoningIsItsCountAtTheAnswersRate) {
  add({}, 1'000, 20, [](Record& record) {
    record.reasoning_tokens = 200;
    record.output_tokens = 301;
    delay(record, 1'000);
  });
  EXPECT_NEAR(explained().mean.ms(Part::thinking), 1'000, 1);
  EXPECT_EQ(explained().mean.basis(Part::thinking), Basis::inferred);
}

TEST_F(Explain, WhatAStoredRunCannotSeparateIsUnknownUnlessTheServerSaid) {
  add({.concurrency = 8}, 1'000, 50);
  EXPECT_FALSE(explained().mean.knows(Part::queue));
  EXPECT_FALSE(explained().mean.knows(Part::prefill));
  results[0].probes.metrics_queue_ms = 30;
  results[0].probes.metrics_prefill_ms = 100;
  EXPECT_NEAR(explained().mean.ms(Part::queue), 30, 1e-6);
  EXPECT_EQ(explained().mean.basis(Part::prefill), Basis::reported);
}

TEST_F(Explain, AProvidersSlowModelListIsNotTheNetwork) {
  add({.provider = "openai"}, 1'000, 20, [](Record& record) { record.rtt_ms = 8; });
  results[0].probes.listing_ms = 120;
  EXPECT_NEAR(explained().mean.ms(Part::network), 8, 1e-6);
}

TEST_F(Explain, NamesTheUsersOwnCapAndRefusalsUnderLoad) {
  add_idle_stages();
  add({.concurrency = 2, .rate = 10, .purpose = Purpose::loaded}, 1'000, 50, [](Record& record) {
    record.cap_wait_ms = 900;
    delay(record, 900);
  });
  EXPECT_EQ(explained().advice.front().code, "raise_cap");
  EXPECT_THAT(codes(explained().advice), Not(Contains("more_replicas")));
  for (int id = 50; id < 100; ++id) {
    Record refused = failed_record(id, 503);
    refused.result = results.back().index;
    log.add(refused.result, refused);
  }
  EXPECT_EQ(explained().advice.front().code, "more_replicas");
}

TEST_F(Explain, StreamingDoesNotSaveTheReasoning) {
  add({.purpose = Purpose::lengths}, 48, 30);
  add({.purpose = Purpose::lengths}, 1'000, 30);
  add({.stream = false, .purpose = Purpose::unloaded}, 1'000, 30, [](Record& record) {
    record.streamed_tokens = 200;
    record.output_tokens = 200;
    record.reasoning_tokens = 180;
    delay(record, 2'000);
  });
  const Explanation found = explained();
  EXPECT_EQ(found.advice.front().code, "less_reasoning");
  EXPECT_NEAR(std::ranges::find(found.advice, "streaming", &Advice::code)->saved_ms.value_or(0),
              200, 5);
}

TEST_F(Explain, FindsLongPromptsBehindATail) {
  add({}, 0, 400);
  EXPECT_THAT(codes(explained().drivers), ElementsAre("long_prompts"));
}

TEST_F(Explain, FindsEachOtherDriverAndInventsNone) {
  const std::vector<std::pair<std::string, Change>> causes{
      {"load", [](Record& record) { record.in_flight = 9; }},
      {"cache_misses", [](Record& record) { record.cache = CacheState::miss; }},
      {"cold_starts", [](Record& record) { record.started_at += 60s; }},
      {"", [](Record& /*record*/) {}}};
  for (const auto& cause : causes) {
    log = {};
    results.clear();
    add({}, 1'000, 400, [&](Record& record) {
      if (!random.chance(0.1)) return;
      cause.second(record);
      delay(record, 500);
    });
    EXPECT_EQ(join(codes(explained().drivers), ","), cause.first);
  }
}

TEST_F(Explain, FindsASlowHourOfTheDay) {
  add({.idle_ms = 300'000}, 1'000, 576, [](Record& record) {
    record.started_at = WallTime{std::chrono::hours{480'000}} + (5min * record.id);
    delay(record, record.id / 12 % 24 == 14 ? 500 : 0);
  });
  ASSERT_THAT(codes(explained().drivers), ElementsAre("hour"));
  EXPECT_THAT(explained().drivers[0].description, HasSubstr("14:00"));
}

TEST_F(Explain, APredictionReachesOnlyAsFarAsTheStoredLengthsDo) {
  add({}, 1'000, 30);
  EXPECT_NEAR(tokens::predict(log.phases(results), 1'100, 101).total_ms.value_or(0), 650, 5);
  EXPECT_EQ(tokens::predict(log.phases(results), 3'000, 101).ttft_ms, std::nullopt);
  add({}, 2'000, 30);
  EXPECT_NEAR(tokens::predict(log.phases(results), 3'000, 101).ttft_ms.value_or(0), 350, 15);
  EXPECT_EQ(tokens::predict(log.phases(results), 100'000, 101).ttft_ms, std::nullopt);
}

TEST_F(Explain, GivesNoTailWhereRequestsTimedOut) {
  add({}, 500, 80, [](Record& record) {
    if (record.id % 10 != 0) return;
    record.status = Status::timeout;
    record.ttft_ms = record.ttfo_ms = std::nullopt;
  });
  EXPECT_EQ(explained().timed_out, 8);
  EXPECT_FALSE(explained().knows_tail());
  EXPECT_TRUE(explained().knows_mean());
}

TEST_F(Explain, TakesNoPrefillFromMetricsThatExceedTheWait) {
  add({.purpose = Purpose::unloaded}, 1'000, 60);
  results.back().probes.metrics_prefill_ms = 400;
  EXPECT_FALSE(explained().mean.knows(Part::prefill));
  results.back().probes.metrics_prefill_ms = 100;
  EXPECT_NEAR(explained().mean.ms(Part::prefill), 100, 1);
}

TEST_F(Explain, GivesNoPrefillThatIsLostInAQueuesNoise) {
  ms_per_token = 0.001;
  add({.concurrency = 4}, 0, 60, [&](Record& record) { delay(record, 2'000 * random.uniform()); });
  EXPECT_FALSE(explained().mean.knows(Part::prefill));
}

TEST_F(Explain, PredictsFromNoRepeatThatMayHaveBeenCached) {
  add({.cache_mode = "natural"}, 1'000, 50, [](Record& record) {
    record.cache = CacheState::unknown;
    record.repeated = record.id >= 8;
    record.reasoning_tokens = 200;
    if (record.repeated) delay(record, -100);
  });
  const tokens::Prediction found = tokens::predict(log.phases(results), 1'000, 20);
  EXPECT_NEAR(found.ttft_ms.value_or(0), 150, 15);
  EXPECT_EQ(found.reasoning_tokens, 200);
}

TEST_F(Explain, PredictsNothingFarBelowTheLengthsMeasured) {
  for (const int length : {3'000, 4'500, 6'000}) add({}, length, 10);
  EXPECT_NEAR(tokens::predict(log.phases(results), 2'500, 20).ttft_ms.value_or(0), 300, 30);
  EXPECT_EQ(tokens::predict(log.phases(results), 24, 20).ttft_ms, std::nullopt);
}

TEST(EngineMetrics, GiveNoPrefillOfOtherPeoplesRequests) {
  const llm::EngineTotals after = llm::read_engine_metrics(
      "vllm:request_prefill_time_seconds_sum 400\nvllm:request_prefill_time_seconds_count 1000\n");
  EXPECT_EQ(llm::means_between({.engine = "vllm"}, after, 990).prefill_ms, 400);
  EXPECT_EQ(llm::means_between({.engine = "vllm"}, after, 40).prefill_ms, std::nullopt);
}

TEST(EngineMetrics, GiveTheMeanBetweenTwoReadingsOverAllLabels) {
  const llm::EngineTotals before = llm::read_engine_metrics(
      "vllm:request_queue_time_seconds_sum{e=\"0\"} "
      "1\nvllm:request_queue_time_seconds_count{e=\"0\"} 10\n");
  const llm::EngineTotals after = llm::read_engine_metrics(
      "# HELP vllm:request_queue_time_seconds_sum 99\n"
      "vllm:request_queue_time_seconds_sum{e=\"0\",m=\"a b}\"} "
      "2.0\nvllm:request_queue_time_seconds_count{e=\"0\"} 1.5e1\n"
      "vllm:request_queue_time_seconds_sum{e=\"1\"} 3 "
      "1700000000\nvllm:request_queue_time_seconds_count{e=\"1\"} 5\n");
  EXPECT_EQ(llm::means_between(before, after, 1).queue_ms, 400);
  EXPECT_EQ(llm::means_between(after, before, 1).queue_ms, std::nullopt);
  EXPECT_EQ(llm::read_engine_metrics("sglang:queue_time_seconds_sum 2").queue_s, 2);
  EXPECT_EQ(llm::means_between(llm::read_engine_metrics("llamacpp:prompt_seconds_total 1"),
                               llm::read_engine_metrics("llamacpp:prompt_seconds_total 3"), 4)
                .prefill_ms,
            500);
  EXPECT_EQ(llm::read_engine_metrics("<html>").engine, std::nullopt);
}

}  // namespace
}  // namespace tokenpace::explain
