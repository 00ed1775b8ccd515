#include "llm/client/turn_reader.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/base64.h"
#include "llm/client/redaction.h"
#include "results/summary/critical_path.h"

namespace tokenpace::llm {
namespace {

// The caller's speech is 2 s long. Times are in milliseconds from its end.
class HeardTurn {
 public:
  explicit HeardTurn(Api api = Api::openai_realtime,
                     TurnReader::Side side = TurnReader::Side::caller)
      : reader(api, side) {}

  static Instant at(double ms) { return Instant(1h) + from_ms(ms); }

  static std::vector<std::int16_t> tone(int silent_ms, int loud_ms, int rate = 24'000) {
    std::vector<std::int16_t> samples(silent_ms * rate / 1'000);
    for (int i = 0; i < loud_ms * rate / 1'000; ++i) samples.push_back(i % 2 == 0 ? 5'000 : -5'000);
    return samples;
  }
  static std::string pcm(int silent_ms, int loud_ms) {
    const auto samples = tone(silent_ms, loud_ms);
    return to_base64({reinterpret_cast<const char*>(samples.data()), samples.size() * 2});
  }

  HeardTurn& say(double ms, const std::string& message) {
    if (ms >= 0) reader.speech_sent(at(0), 2s);
    reader.read(message, Arrival::exactly(at(ms)));
    return *this;
  }
  HeardTurn& started(double ms) {
    return say(ms, R"({"type":"input_audio_buffer.speech_started"})");
  }
  HeardTurn& stopped(double ms, int audio_ms = 2'500) {
    return say(ms,
               fmt::format(R"({{"type":"input_audio_buffer.speech_stopped","audio_end_ms":{}}})",
                           audio_ms));
  }
  HeardTurn& created(double ms, std::string_view id = "r") {
    return say(ms, fmt::format(R"({{"type":"response.created","response":{{"id":"{}"}}}})", id));
  }
  HeardTurn& sound(double ms, std::string_view base64, std::string_view id = "r",
                   std::string_view type = "response.output_audio.delta") {
    return say(ms,
               fmt::format(R"({{"type":"{}","response_id":"{}","delta":"{}"}})", type, id, base64));
  }
  HeardTurn& done(double ms, std::string_view status = "completed",
                  std::string_view details = "null", std::string_view id = "r") {
    return say(ms, fmt::format(R"({{"type":"response.done","response":{{"id":"{}","status":"{}",)"
                               R"("status_details":{},"usage":{}}}}})",
                               id, status, details, usage));
  }
  HeardTurn& live_sound(double ms, std::string_view base64) {
    return say(ms, R"({"serverContent":{"modelTurn":{"parts":[{"inlineData":)"
                   R"({"mimeType":"audio/pcm;rate=24000","data":")" +
                       std::string(base64) + R"("}}]}}})");
  }
  HeardTurn& live_done(double ms) { return say(ms, R"({"serverContent":{"turnComplete":true}})"); }

  [[nodiscard]] Record record(std::optional<Cut> cut = {}) const {
    Record filled;
    reader.fill(filled, {.start = at(0), .cut = std::move(cut)});
    return filled;
  }
  using Path = std::vector<std::pair<std::string, double>>;
  [[nodiscard]] Path path() const {
    const Record filled = record();
    const auto stages = parse_stages(filled.stages.value_or(""));
    Path named;
    for (const auto& part : results::critical_path(stages, filled.ttfo_ms.value_or(0)))
      named.emplace_back(part.stage ? stages[*part.stage].name : "none", part.ms);
    return named;
  }

  TurnReader reader;

 private:
  static constexpr std::string_view usage =
      R"({"input_tokens":50,"output_tokens":30,"input_token_details":{"audio_tokens":20,)"
      R"("cached_tokens":8},"output_token_details":{"audio_tokens":24}})";
};

TEST(TurnReader, TheWaitRunsToTheFirstAudibleSoundAndItsStagesAddUp) {
  for (const char* type : {"response.output_audio.delta", "response.audio.delta"}) {
    HeardTurn turn;
    turn.started(-1'900).stopped(520).created(530).sound(800, HeardTurn::pcm(40, 60), "r", type);
    turn.sound(950, HeardTurn::pcm(0, 100), "r", type);
    EXPECT_FALSE(turn.reader.concluded());
    EXPECT_TRUE(turn.done(990).reader.concluded());

    const Record record = turn.record();
    EXPECT_EQ(record.status, Status::ok);
    EXPECT_EQ(record.ttft_ms, 840);
    EXPECT_EQ(record.ttfo_ms, 840);
    EXPECT_EQ(record.total_ms, 950);
    EXPECT_EQ(record.stall_ms, 50);
    EXPECT_EQ(record.output_audio_ms, 200);
    EXPECT_EQ(record.input_tokens, 50);
    EXPECT_EQ(record.cached_tokens, 8);
    EXPECT_EQ(record.billing, (Billing{.input_audio_tokens = 20, .output_audio_tokens = 24}));
    EXPECT_EQ(turn.path(),
              (HeardTurn::Path{{"end of turn", 520}, {"response", 280}, {"leading silence", 40}}));
  }
}

TEST(TurnReader, TheTelephonesEncodingsAreHeardInEitherShapeOfSession) {
  const std::array<std::pair<std::string, audio::Law>, 2> sessions{
      {{R"({"audio":{"output":{"format":{"type":"audio/pcmu"}}}})", audio::Law::mu},
       {R"({"output_audio_format":"g711_alaw"})", audio::Law::a}}};
  for (const auto& [session, law] : sessions) {
    const std::string sound = to_base64(audio::to_g711(HeardTurn::tone(30, 70, 8'000), law));
    HeardTurn turn;
    turn.say(-3'000, R"({"type":"session.updated","session":)" + session + "}");
    const Record record = turn.sound(600, sound).sound(650, sound).done(700).record();
    EXPECT_EQ(record.ttfo_ms, 630);
    EXPECT_EQ(record.output_audio_ms, 200);
  }
}

TEST(TurnReader, SoundThatCannotBeReadIsAProtocolError) {
  HeardTurn opus;
  opus.say(-3'000, R"({"type":"session.updated","session":{"output_audio_format":"opus"}})");
  EXPECT_EQ(opus.sound(600, HeardTurn::pcm(0, 60)).record().status, Status::protocol_error);
  EXPECT_EQ(HeardTurn().sound(600, "not *** base64").record().status, Status::protocol_error);
}

TEST(TurnReader, EscapesAndSplitSamplesDoNotChangeTheLength) {
  HeardTurn turn;
  turn.sound(600, HeardTurn::pcm(0, 100));
  for (int i = 0; i < 48; ++i) turn.sound(610, R"(\/w\u003d\u003d)");
  EXPECT_NEAR(turn.done(700).record().output_audio_ms.value_or(0), 101, 0.001);
}

TEST(TurnReader, AnAnswerToAPauseIsBilledButIsNotTheAnswer) {
  const std::string cut_short = R"({"reason":"turn_detected"})";
  HeardTurn before;  // The server spoke before the caller had finished.
  before.stopped(-900, 1'100)
      .created(-890, "a")
      .sound(-700, HeardTurn::pcm(0, 100), "a")
      .started(-600);
  before.done(-590, "cancelled", cut_short, "a");
  HeardTurn behind;  // Its events came so late that they seem to follow the speech.
  behind.stopped(50, 1'900).created(60, "a").sound(90, HeardTurn::pcm(0, 100), "a").started(120);
  behind.done(130, "cancelled", cut_short, "a");
  HeardTurn whole;  // It went on to the end, and only the place in the audio shows the fault.
  whole.stopped(50, 1'100).created(60, "a").sound(90, HeardTurn::pcm(0, 100), "a");
  whole.done(130, "completed", "null", "a");
  for (HeardTurn* turn : {&before, &behind, &whole}) {
    EXPECT_FALSE(turn->reader.concluded());
    turn->stopped(510).created(520).sound(800, HeardTurn::pcm(0, 100)).done(900);
    EXPECT_EQ(turn->record().status, Status::ok);
    EXPECT_EQ(turn->record().output_tokens, 60);
    EXPECT_EQ(turn->reader.early_replies(), 1);
    EXPECT_EQ(turn->path(), (HeardTurn::Path{{"end of turn", 510}, {"response", 290}}));
  }
}

TEST(TurnReader, AServerThatAnswersOnlyThePauseHasFailed) {
  HeardTurn turn;
  turn.stopped(-100, 1'900).created(20).sound(200, HeardTurn::pcm(0, 100)).done(300);
  const Record record = turn.record(Cut{Status::timeout, "within 5 s"});
  EXPECT_EQ(record.status, Status::timeout);
  EXPECT_EQ(record.ttfo_ms, std::nullopt);
  EXPECT_EQ(
      record.error,
      "the server answered at a pause in the speech, and gave no answer to the rest within 5 s");
}

TEST(TurnReader, OnlyAWholeAudibleReplyIsASuccess) {
  const auto after_sound = [](std::string_view status, std::string_view details) {
    return HeardTurn().sound(600, HeardTurn::pcm(0, 100)).done(700, status, details).record();
  };
  EXPECT_EQ(after_sound("failed", R"({"error":{"message":"boom"}})").error, "boom");
  EXPECT_EQ(after_sound("failed", "null").failed_stage, "response");
  EXPECT_EQ(after_sound("cancelled", "null").status, Status::stream_error);
  EXPECT_EQ(after_sound("incomplete", R"({"reason":"content_filter"})").status,
            Status::stream_error);
  EXPECT_EQ(after_sound("failed", R"({"error":{"code":"insufficient_quota"}})").quota,
            QuotaHit::exhausted);
  // The cap is the caller's own, as in every other API.
  const Record capped = after_sound("incomplete", R"({"reason":"max_output_tokens"})");
  EXPECT_TRUE(capped.status == Status::ok && hit_its_cap(capped));

  EXPECT_EQ(HeardTurn().sound(600, HeardTurn::pcm(0, 100)).record().status, Status::truncated);
  EXPECT_EQ(HeardTurn().sound(600, HeardTurn::pcm(500, 0)).done(700).record().error,
            "the reply's audio is silent");
  const Record text =
      HeardTurn().sound(600, "Hi", "r", "response.output_text.delta").done(700).record();
  EXPECT_EQ(text.status, Status::empty);
  EXPECT_EQ(text.ttft_ms, std::nullopt);
}

TEST(TurnReader, AnErrorEndsTheTurnAndItsWordsCanBeKeptOut) {
  HeardTurn turn;
  turn.say(-500, R"({"type":"error","error":{"type":"server_error","message":"my prompt"}})");
  EXPECT_TRUE(turn.reader.concluded());
  Record record = turn.record();
  EXPECT_EQ(strip_content(record), "my prompt");
  EXPECT_EQ(record.error, "the server sent an error (server_error)");
}

TEST(TurnReader, AFirstSoundWithMoreBehindItInOneReadIsUncertain) {
  for (const bool more : {false, true}) {
    HeardTurn turn;
    turn.created(500).reader.read(
        R"({"type":"response.audio.delta","delta":")" + HeardTurn::pcm(0, 100) + "\"}",
        {.at = HeardTurn::at(600), .earliest = HeardTurn::at(595)}, more);
    EXPECT_EQ(turn.done(700).record().timing_uncertain, more);
    EXPECT_EQ(turn.record().read_lag_ms, more ? 5 : 0);
  }
}

TEST(TurnReader, GeminiHasAnEndOfTurnOnlyWhereItSaysSo) {
  HeardTurn turn(Api::gemini_live);
  turn.say(300, R"({"serverContent":{"modelTurn":{"parts":[{"text":"Hm","thought":true}]}}})");
  turn.live_sound(700, HeardTurn::pcm(20, 80)).live_done(800);
  turn.say(801,
           R"({"usageMetadata":{"promptTokenCount":40,"responseTokenCount":9,)"
           R"("thoughtsTokenCount":2,"promptTokensDetails":[{"modality":"AUDIO","tokenCount":33}],)"
           R"("responseTokensDetails":[{"modality":"AUDIO","tokenCount":9}]}})");
  EXPECT_EQ(turn.path(), (HeardTurn::Path{{"response", 700}, {"leading silence", 20}}));
  EXPECT_EQ(turn.record().output_tokens, 11);
  EXPECT_EQ(turn.record().billing, (Billing{.input_audio_tokens = 33, .output_audio_tokens = 9}));

  HeardTurn told(Api::gemini_live);
  told.say(400, R"({"voiceActivity":{"type":"ACTIVITY_END"}})");
  told.live_sound(700, HeardTurn::pcm(0, 80)).live_done(800);
  EXPECT_EQ(told.path(), (HeardTurn::Path{{"end of turn", 400}, {"response", 300}}));
}

TEST(TurnReader, GeminisInterruptedReplyIsNotTheAnswer) {
  for (const double early_ms : {-300, 40}) {
    HeardTurn turn(Api::gemini_live);
    turn.live_sound(early_ms, HeardTurn::pcm(0, 80));
    turn.say(60, R"({"serverContent":{"interrupted":true}})").live_done(61);
    EXPECT_FALSE(turn.reader.concluded());
    EXPECT_EQ(turn.live_sound(900, HeardTurn::pcm(0, 80)).live_done(950).record().ttfo_ms, 900);
  }
}

TEST(TurnReader, AClosedSocketGivesItsReason) {
  HeardTurn turn(Api::gemini_live);
  turn.reader.read_close(1011, "You exceeded your current quota");
  EXPECT_EQ(turn.record().status, Status::rate_limited);
}

TEST(TurnReader, ARelayTakesEachResponseAsATurn) {
  HeardTurn turn(Api::openai_realtime, TurnReader::Side::relay);
  turn.stopped(500).created(510).sound(700, HeardTurn::pcm(0, 100)).started(750);
  turn.done(760, "cancelled", R"({"reason":"turn_detected"})");
  EXPECT_EQ(turn.record().status, Status::cancelled);
  EXPECT_EQ(turn.record().ttfo_ms, 700);

  turn.reader.next_turn();
  turn.sound(900, "Hi", "r", "response.output_text.delta");
  turn.say(910, R"({"type":"error","error":{"message":"nothing to clear"}})");
  EXPECT_FALSE(turn.reader.concluded());
  EXPECT_EQ(turn.done(950).record().status, Status::ok);
  EXPECT_EQ(turn.record().ttfo_ms, 900);
}

}  // namespace
}  // namespace tokenpace::llm
