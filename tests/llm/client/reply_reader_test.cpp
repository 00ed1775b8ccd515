// Tests of a reply's status, times and token counts.
#include "llm/client/reply_reader.h"

#include <fmt/format.h>

#include "support/expect.h"
#include "support/splits.h"

namespace tokenpace::llm {
namespace {

constexpr Instant start{1000s};

std::string delta(std::string_view members) {
  return fmt::format("data: {{\"id\":\"r1\",\"choices\":[{{\"delta\":{{{}}}}}]}}\n\n", members);
}
std::string text(std::string_view content) {
  return delta(fmt::format(R"("content":"{}")", content));
}
std::string usage(std::string_view members) {
  return fmt::format("data: {{\"choices\":[],\"usage\":{{{}}}}}\n\n", members);
}
constexpr const char* ending = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n";
constexpr const char* done = "data: [DONE]\n\n";
constexpr const char* error = "data: {\"error\":{\"message\":\"overloaded\"}}\n\n";

// A reply under a simulated clock.
class Reply {
 public:
  explicit Reply(int status = 200,
                 const Headers& headers = {{"Content-Type", "text/event-stream"}}) {
    reader_.read_head(status, headers);
  }
  Reply& at(Duration time, std::string_view bytes) {
    return read(Arrival::exactly(start + time), bytes);
  }
  Reply& read(const Arrival& arrival, std::string_view bytes) {
    reader_.read_body(bytes, arrival);
    return *this;
  }
  Reply& tokens(int count, Duration first, Duration gap, std::string_view each = " word") {
    for (int i = 0; i < count; ++i) at(first + (i * gap), text(each));
    return *this;
  }
  Record end(std::string_view last = "") {
    at(1min, last).reader_.read_end();
    return record({.start = start});
  }
  [[nodiscard]] Record record(const ReplyReader::Context& context) const {
    Record filled;
    reader_.fill(filled, context);
    return filled;
  }

 private:
  ReplyReader reader_;
};

TEST(Timing, RolesAndEmptyDeltasAreNotTokensAndMakeNoGap) {
  const Record record = Reply()
                            .at(1ms, delta(R"("role":"assistant","content":"","tool_calls":null)"))
                            .at(2ms, delta(R"("content":null,"tool_calls":[])"))
                            .at(200ms, text("a"))
                            .at(230ms, text("") + ": ping\n\n")
                            .at(260ms, text("b"))
                            .end(done);
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.response_id, "r1");
  EXPECT_EQ(record.ttft_ms, 200);
  EXPECT_EQ(record.ttfo_ms, 200);
  EXPECT_EQ(record.total_ms, 260);
  EXPECT_EQ(record.max_gap_ms, 60);
}

TEST(Timing, ReasoningIsAFirstTokenButNotAFirstOutput) {
  for (const char* field : {"reasoning", "reasoning_content"}) {
    const Record record = Reply()
                              .at(300ms, delta(fmt::format(R"("{}":"hm")", field)))
                              .at(1900ms, text("\\n\\n"))
                              .at(2s, text("Yes"))
                              .end(done);
    EXPECT_EQ(record.ttft_ms, 300);
    EXPECT_EQ(record.ttfo_ms, 2000);
  }
  const Record tagged = Reply()
                            .at(300ms, text("<thi"))
                            .at(400ms, text("nk>hm</th"))
                            .at(500ms, text("ink>\\n"))
                            .at(2s, text("Yes"))
                            .end(done);
  EXPECT_EQ(tagged.ttft_ms, 300);
  EXPECT_EQ(tagged.ttfo_ms, 2000);
}

TEST(Timing, AReplyThatOnlyReasonsHasNoFirstOutput) {
  const Record record = Reply().at(300ms, delta(R"("reasoning":"hm")")).end(ending);
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.ttfo_ms, std::nullopt);
}

TEST(Timing, AToolsNameIsOutput) {
  const auto call = delta(R"("tool_calls":[{"function":{"name":"f","arguments":""}}])");
  EXPECT_EQ(Reply().at(70ms, call).end(done).ttfo_ms, 70);
}

TEST(Timing, HiddenReasoningIsLeftOutOfTheTokenRate) {
  const Record record =
      Reply()
          .tokens(10, 2s, 10ms)
          .end(
              usage(
                  R"("completion_tokens":210,"completion_tokens_details":{"reasoning_tokens":200})") +
              done);
  EXPECT_EQ(record.output_tokens, 210);
  EXPECT_EQ(record.tpot_ms, 10);
  EXPECT_EQ(record.tps, 100);
}

TEST(Timing, ASummaryOfTheReasoningCountsForWhatWasStreamed) {
  const auto streamed = [](int reasoning_events) {
    Reply reply;
    for (int i = 0; i < reasoning_events; ++i) reply.at(1ms, delta(R"("reasoning":" h m")"));
    const auto counts =
        usage(R"("completion_tokens":210,"completion_tokens_details":{"reasoning_tokens":200})");
    return reply.tokens(10, 2s, 20ms).end(counts + done).streamed_tokens;
  };
  EXPECT_EQ(streamed(1), 12);
  EXPECT_EQ(streamed(100), 210);
}

TEST(Timing, AfterASummaryOfTheReasoningTheRateIsTheAnswers) {
  const auto counts =
      usage(R"("completion_tokens":210,"completion_tokens_details":{"reasoning_tokens":200})");
  const Record record =
      Reply().at(1ms, delta(R"("reasoning":"I will add")")).tokens(10, 2s, 20ms).end(counts + done);
  EXPECT_EQ(record.tps, 50);
}

TEST(Timing, ReasoningThatIsOnlyInItsDetailsIsAFirstToken) {
  for (const char* part : {R"({"type":"reasoning.text","text":"hm"})", R"({"summary":"hm"})"}) {
    const Record record =
        Reply()
            .at(10ms, delta(R"("reasoning_details":[{"type":"reasoning.encrypted","data":"x"}])"))
            .at(50ms, delta(fmt::format(R"("reasoning":null,"reasoning_details":[{}])", part)))
            .at(469ms, text("Yes"))
            .end(done);
    EXPECT_EQ(record.ttft_ms, 50);
    EXPECT_EQ(record.ttfo_ms, 469);
  }
}

TEST(Timing, MoreTokensThanBytesCannotAllHaveBeenStreamed) {
  const Record record =
      Reply().tokens(10, 2s, 20ms).end(usage(R"("completion_tokens":210)") + done);
  EXPECT_EQ(record.output_tokens, 210);
  EXPECT_EQ(record.tps, 50);
}

TEST(Timing, TheRateIsPerTokenAndTheGapPerEvent) {
  const Record record =
      Reply().tokens(7, 100ms, 30ms, " a b c").end(usage(R"("completion_tokens":21)") + done);
  EXPECT_EQ(record.tpot_ms, 10);
  EXPECT_EQ(record.max_gap_ms, 30);
}

std::string ending_with(int tokens) {
  return ending + usage(fmt::format(R"("completion_tokens":{})", tokens)) + done;
}

TEST(Rate, TheFirstGroupOfTokensWasMadeBeforeTheClockSawIt) {
  constexpr const char* eight = " a b c d e f g h";
  const auto tpot = [](Reply& reply, Duration last, int tokens) {
    return reply.at(last, ending_with(tokens)).end().tpot_ms.value_or(0);
  };
  EXPECT_EQ(tpot(Reply().tokens(25, 100ms, 84ms, eight), 2116ms, 200), 10.5);
  // Most engines send the first token alone.
  EXPECT_EQ(tpot(Reply().at(16ms, text(" a")).tokens(25, 100ms, 84ms, eight), 2116ms, 201), 10.5);
  // Text that has more tokens than words.
  EXPECT_EQ(tpot(Reply().tokens(25, 100ms, 84ms, "日本語の文章です"), 2116ms, 200), 10.5);
  // A group of separate events.
  Reply bursts;
  for (int group = 0; group < 25; ++group) bursts.tokens(8, 100ms + (group * 84ms), 20us);
  EXPECT_NEAR(tpot(bursts, 2117ms, 200), 10.5, 1e-6);
}

TEST(Rate, CountedTokensWhoseTimeWasNotSeenNeverRaiseIt) {
  for (const char* each : {" word", "日本", "tok1 "}) {
    SCOPED_TRACE(each);
    const auto tps = [](Reply& reply) {
      return reply.at(1090ms, ending_with(100)).end().tps.value_or(0);
    };
    EXPECT_EQ(tps(Reply().tokens(40, 100ms, 10ms, each).tokens(60, 500ms, 10ms, "")), 100);
    EXPECT_EQ(tps(Reply().tokens(40, 100ms, 10ms, each)), 100);
    EXPECT_NEAR(tps(Reply().tokens(60, 100ms, 10ms, "").tokens(40, 700ms, 10ms, each)), 100, 11);
    // Between texts, their time was seen.
    EXPECT_EQ(tps(Reply()
                      .tokens(20, 100ms, 10ms, each)
                      .tokens(60, 300ms, 10ms, "")
                      .tokens(20, 900ms, 10ms, each)),
              100);
  }
}

TEST(Rate, NeitherUnreportedReasoningNorAnEndTokenRaisesIt) {
  for (const int counted : {41, 44, 140}) {
    const Record record = Reply().tokens(40, 2s, 10ms).at(2390ms, ending_with(counted)).end();
    EXPECT_EQ(record.tps, 100) << counted;
    EXPECT_EQ(record.streamed_tokens, counted == 140 ? 40 : counted);
  }
}

TEST(Rate, GroupsThatNobodyCountedHaveNone) {
  EXPECT_EQ(Reply().tokens(25, 100ms, 30ms, " a b c").end(done).tps, std::nullopt);
  EXPECT_EQ(Reply().tokens(25, 100ms, 10ms, " internationally").end(done).tps, 100);
}

TEST(Rate, AWholeToolCallIsNoSignOfBuffering) {
  const auto call = [](std::string_view members) {
    return delta(fmt::format(R"("tool_calls":[{{"function":{{{}}}}}])", members));
  };
  const std::string whole = call(R"("name":"weather","arguments":"{\"city\": \"Oslo\"}")");
  EXPECT_EQ(Reply().at(90ms, whole).end(ending_with(18)).deliveries, std::nullopt);
  std::string fragments = call(R"("name":"weather")");
  for (int i = 0; i < 9; ++i) fragments += call(R"("arguments":"ab")");
  EXPECT_EQ(Reply().at(90ms, fragments).end(ending_with(18)).deliveries, 1);
}

Record with_usage(std::string_view members) {
  return Reply().tokens(10, 100ms, 10ms).end(usage(members) + done);
}

TEST(Counts, WhatOnlyTheTotalHoldsIsAddedWhereItBelongs) {
  const auto counts = [](std::string_view more) {
    const Record record =
        with_usage(fmt::format(R"("prompt_tokens":50,"completion_tokens":10,{})", more));
    EXPECT_EQ(record.tps, 100);
    return std::array{record.input_tokens, record.output_tokens, record.reasoning_tokens};
  };
  EXPECT_THAT(counts(R"("total_tokens":160,"completion_tokens_details":{"reasoning_tokens":100})"),
              ElementsAre(50, 110, 100));
  EXPECT_THAT(counts(R"("total_tokens":160)"), ElementsAre(50, 110, 100));
  EXPECT_THAT(counts(R"("total_tokens":160,"prompt_tokens_details":{"cached_tokens":100})"),
              ElementsAre(150, 10, std::nullopt));
  EXPECT_THAT(counts(R"("total_tokens":60)"), ElementsAre(50, 10, std::nullopt));
}

TEST(Counts, TheCostIsTheWholeBill) {
  constexpr const char* upstream = R"("cost_details":{"upstream_inference_cost":0.5})";
  EXPECT_EQ(with_usage(fmt::format(R"("cost":0.25,"is_byok":true,{})", upstream)).cost_usd, 0.75);
  EXPECT_EQ(with_usage(fmt::format(R"("cost":0.5,"is_byok":false,{})", upstream)).cost_usd, 0.5);
  EXPECT_EQ(with_usage(R"("cost":0,"is_byok":true)").cost_usd, std::nullopt);
  EXPECT_EQ(with_usage(R"("cost":{"total_cost":0.5})").cost_usd, 0.5);
  EXPECT_EQ(with_usage(R"("cost_in_usd_ticks":5000000000)").cost_usd, 0.5);
}

TEST(Timing, OneTokenOrAReplyThatCameAtOnceHasNoRate) {
  EXPECT_EQ(Reply().tokens(1, 100ms, 0ms).end(done).tpot_ms, std::nullopt);
  for (const Duration gap : {0us, 30us}) {
    const Record record = Reply().tokens(100, 900ms, gap).end(done);
    EXPECT_EQ(record.tps, std::nullopt);
    EXPECT_EQ(record.max_gap_ms, std::nullopt);
    EXPECT_EQ(record.deliveries, 1);
  }
  EXPECT_EQ(Reply().tokens(100, 900ms, 250us).end(done).tps, 4000);
}

TEST(Timing, AReplyThatDoesNotStreamIsTimedToItsLastByte) {
  const Record record = Reply(200, {{"Content-Type", "application/json"}})
                            .at(100ms, R"({"choices":[{"message":{"content":"a b c"},)")
                            .at(500ms, R"("finish_reason":"stop"}]})")
                            .end();
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.ttft_ms, 500);
  EXPECT_EQ(record.total_ms, 500);
}

TEST(Timing, AFirstTokenThatSharedALateReadIsUncertain) {
  const Arrival late{.at = start + 160ms, .earliest = start + 100ms};
  const Record shared = Reply().read(late, text("a") + text("b")).end(done);
  EXPECT_TRUE(shared.timing_uncertain);
  EXPECT_EQ(shared.read_lag_ms, 60);
  EXPECT_TRUE(Reply().read(late, text("a") + "data: {").end().timing_uncertain);
  // What came before it in the read does not blur it: the read has the last packet's time.
  EXPECT_FALSE(Reply().read(late, text("") + text("a")).end(done).timing_uncertain);
}

TEST(Timing, WithoutTheKernelsTimeAnyLateReadIsUncertain) {
  const Arrival plain{.at = start + 160ms, .earliest = start + 158ms, .stamped = false};
  EXPECT_TRUE(Reply().read(plain, text("a")).end(done).timing_uncertain);
}

TEST(Timing, ASlowHandOverIsUncertain) {
  EXPECT_TRUE(
      Reply().at(9ms, text("a")).record({.start = start, .start_slack = 2ms}).timing_uncertain);
}

TEST(Counts, AreEstimatedAndMarkedWithoutUsage) {
  for (const std::string& last :
       {std::string(), usage(R"("prompt_tokens":0,"completion_tokens":0)")}) {
    const Record record = Reply().tokens(10, 100ms, 10ms).end(last + done);
    EXPECT_EQ(record.output_tokens, 10);
    EXPECT_EQ(record.input_tokens, std::nullopt);
    EXPECT_TRUE(record.tokens_estimated);
    EXPECT_EQ(record.cache, CacheState::unknown);
  }
}

TEST(Counts, ThatContradictEachOtherGiveNoNegativeFigure) {
  const Record record =
      Reply()
          .tokens(10, 100ms, 10ms)
          .end(
              usage(
                  R"("prompt_tokens":-4,"completion_tokens":10,"completion_tokens_details":{"reasoning_tokens":11})") +
              done);
  EXPECT_EQ(record.tpot_ms, 10);
  EXPECT_EQ(record.input_tokens, std::nullopt);
}

TEST(Counts, AHitIsOverHalfTheInputAndOver64Tokens) {
  const auto cache = [](int input, int cached) {
    const auto counts = fmt::format(
        R"("prompt_tokens":{},"completion_tokens":1,"prompt_tokens_details":{{"cached_tokens":{}}})",
        input, cached);
    return Reply().at(1ms, text("a")).end(usage(counts) + done).cache;
  };
  EXPECT_EQ(cache(500, 251), CacheState::hit);
  EXPECT_EQ(cache(500, 250), CacheState::miss);
  EXPECT_EQ(cache(70, 65), CacheState::hit);
  EXPECT_EQ(cache(70, 64), CacheState::miss);
}

TEST(Counts, LlamaCppsTimingsStandInForUsage) {
  const Record record =
      Reply()
          .tokens(2, 1ms, 5ms)
          .end(
              R"(data: {"timings":{"cache_n":400,"prompt_n":100,"prompt_ms":12.5,"predicted_n":2}})"
              "\n\n" +
              std::string(done));
  EXPECT_EQ(record.input_tokens, 500);
  EXPECT_EQ(record.cache, CacheState::hit);
  EXPECT_EQ(record.server_prefill_ms, 12.5);
  EXPECT_FALSE(record.tokens_estimated);
}

TEST(Outcome, AnErrorAfterA200IsAStreamErrorInEachOfItsForms) {
  for (const std::string& form :
       {error + std::string(done),
        std::string("event: error\ndata: {\"message\":\"overloaded\"}\n\n"),
        std::string("error: {\"message\":\"overloaded\"}\n\n"),
        std::string("{\n  \"error\": {\n    \"message\": \"overloaded\"\n  }\n}\n")}) {
    for (const int tokens : {0, 3}) {
      const Record record = Reply().tokens(tokens, 1ms, 1ms).end(form);
      EXPECT_EQ(record.status, Status::stream_error) << form;
      EXPECT_EQ(record.error, "overloaded");
    }
  }
}

TEST(Outcome, NoTokenIsEmptyAndNoEndIsTruncated) {
  EXPECT_EQ(Reply().end().status, Status::empty);
  EXPECT_EQ(Reply().at(1ms, text("")).end(std::string(ending) + done).status, Status::empty);
  EXPECT_EQ(Reply().at(1ms, text("a")).end().status, Status::truncated);
  EXPECT_EQ(Reply().at(1ms, text("a")).end("data: {\"choi").status, Status::truncated);
  EXPECT_EQ(Reply().at(1ms, text("a")).end(ending).status, Status::ok);
  EXPECT_EQ(Reply().at(1ms, text("a")).end("data: [DONE]").status, Status::ok);
}

TEST(Outcome, AnEventThatIsNotJsonIsCounted) {
  const Record record = Reply().at(1ms, text("a") + "data: oops\n\n").end(done);
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.malformed_events, 1);
  EXPECT_EQ(Reply().end("data: oops\n\n").status, Status::protocol_error);
}

TEST(Outcome, AWebPageOrACompressedReplyIsAProtocolError) {
  const Record page = Reply(200, {}).end("<html><title>Sign in</title>");
  EXPECT_EQ(page.status, Status::protocol_error);
  EXPECT_THAT(page.error.value_or(""), HasSubstr("Sign in"));
  EXPECT_EQ(Reply(200, {{"Content-Encoding", "gzip"}}).end().status, Status::protocol_error);
}

TEST(Outcome, AMegabyteEventIsReadAndOnePastTheLimitIsNot) {
  EXPECT_EQ(Reply().at(1ms, text(std::string(1 << 20, 'a'))).end(done).status, Status::ok);
  const Record record =
      Reply().at(1ms, text(std::string(ReplyReader::max_event_bytes, 'a'))).end(done);
  EXPECT_EQ(record.status, Status::protocol_error);
  EXPECT_EQ(record.error, "an event is over the limit of 8 MiB");
}

TEST(Outcome, AServersWordsLoseKeysAndEscapeCodes) {
  const std::vector<std::string> secrets{"sk-secret"};
  const Record record = Reply(429, {})
                            .at(1ms, R"({"error":{"message":"\u001b[2Jslow down, sk-secret"}})")
                            .record({.start = start, .secrets = secrets});
  EXPECT_EQ(record.status, Status::rate_limited);
  EXPECT_EQ(record.error, "HTTP 429: \uFFFD[2Jslow down, ***");
}

TEST(Decoding, AnySplitGivesTheSameRecord) {
  const std::string stream = ": hi\r\n\r\n" + delta(R"("reasoning":"hm é")") + text("<b>日本") +
                             "data:oops\r\r" + ending + usage(R"("completion_tokens":4)") + done;
  const Record whole = Reply().at(5ms, stream).end();
  EXPECT_EQ(whole.output_tokens, 4);
  EXPECT_TRUE(rc::check([&](const std::vector<std::uint8_t>& sizes) {
    Reply reply;
    for (const std::string_view piece : pieces_of(stream, sizes)) reply.at(5ms, piece);
    RC_ASSERT(reply.end() == whole);
  }));
}

TEST(Decoding, SpaceBeforeAnUnlabelledStreamIsDroppedWhereverItIsSplit) {
  EXPECT_EQ(Reply(200, {}).at(1ms, " ").at(5ms, text("a")).end(done).ttft_ms, 5);
  EXPECT_EQ(Reply(200, {}).at(5ms, " " + text("a")).end(done).ttft_ms, 5);
}

TEST(Counts, AServersTimeOrCostThatCannotBeTrueIsUnknown) {
  const Record record =
      Reply()
          .at(1ms, text("a") + usage(R"("queue_time":1e308,"prompt_time":2,"cost":1e300)"))
          .end(done);
  EXPECT_EQ(record.server_queue_ms, std::nullopt);
  EXPECT_EQ(record.server_prefill_ms, 2'000);
  EXPECT_EQ(record.cost_usd, std::nullopt);
}

TEST(Outcome, AnErrorEventWithNoTextStillHasAMessage) {
  const Record record = Reply().at(1ms, text("a")).end("event: error\ndata:\n\n");
  EXPECT_EQ(record.status, Status::stream_error);
  EXPECT_EQ(record.error, "the server sent an error with no text");
}

}  // namespace
}  // namespace tokenpace::llm
