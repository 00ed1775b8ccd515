#include "gateway/websocket/voice_turns.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "model/stage.h"
#include "support/expect.h"

namespace tokenpace::gateway {
namespace {

// PCM at 24 kHz, of which the first `loud_ms` are a tone.
std::string pcm_of(int ms, int loud_ms) {
  std::string bytes(static_cast<std::size_t>(48 * ms), '\0');
  for (int sample = 0; sample < 24 * std::min(ms, loud_ms); ++sample)
    bytes[(2 * sample) + 1] = sample % 2 == 0 ? '\x10' : '\xf0';
  return to_base64(bytes);
}

// A session on a clock that the test moves. The caller's microphone sends 100 ms at a time.
struct Conversation {
  explicit Conversation(Api given = Api::openai_realtime,
                        VoiceTurns::Kind kind = VoiceTurns::Kind::conversation)
      : api(given), turns(given, kind, {}) {
    target(api == Api::gemini_live
               ? R"({"setupComplete":{}})"
               : R"({"type":"session.created","session":{"type":"realtime","audio":{"input":)"
                 R"({"turn_detection":{"type":"server_vad","silence_duration_ms":500}}}}})");
  }

  void client(const std::string& message) {
    turns.from_client(llm::realtime::scan_client_event(api, scan_object(message)), at);
  }
  void target(const std::string& message) { began += turns.from_target(message, at) ? 1 : 0; }

  void append(const std::string& sound) {
    client(api == Api::gemini_live
               ? R"({"realtime_input":{"audio":{"mime_type":"audio/pcm;rate=24000","data":")" +
                     sound + "\"}}}"
               : R"({"type":"input_audio_buffer.append","audio":")" + sound + "\"}");
  }
  void microphone(int ms, int loud_ms) {
    for (int done = 0; done < ms; done += 100, position_ms += 100) {
      at += 100ms;
      append(pcm_of(100, loud_ms - done));
    }
  }
  void speech_stopped(int audio_end_ms) {
    target(fmt::format(R"({{"type":"input_audio_buffer.speech_stopped","audio_end_ms":{}}})",
                       audio_end_ms));
  }
  // The speech ends 570 ms before this returns.
  void speak() {
    microphone(1'000, 430);
    speech_stopped(position_ms - 70);
  }

  void created(const std::string& id) {
    target(R"({"type":"response.created","response":{"id":")" + id + "\"}}");
  }
  void sound(const std::string& id) {
    target(R"({"type":"response.output_audio.delta","response_id":")" + id + R"(","delta":")" +
           pcm_of(100, 100) + "\"}");
  }
  void done(const std::string& id, const std::string& more = R"("status":"completed")") {
    target(R"({"type":"response.done","response":{"id":")" + id +
           R"(","usage":{"input_tokens":10,"output_tokens":5},)" + more + "}}");
  }
  void answer(const std::string& id, Duration after) {
    created(id);
    at += after;
    sound(id);
    done(id);
  }

  Record only_record() {
    std::vector<VoiceTurns::Turn> finished = turns.take_finished();
    EXPECT_EQ(finished.size(), 1U);
    return finished.at(0).record;
  }

  Api api;
  VoiceTurns turns;
  Instant at = Instant{} + 1h;
  int position_ms = 0, began = 0;
};

std::vector<std::pair<std::string, double>> lengths_of_stages(const Record& record) {
  std::vector<std::pair<std::string, double>> lengths;
  for (const Stage& stage : parse_stages(record.stages.value_or(""))) {
    if (stage.ms > 0) lengths.emplace_back(stage.name, stage.ms);
  }
  return lengths;
}

using StageLengths = std::vector<std::pair<std::string, double>>;

TEST(VoiceTurns, EachWaitRunsFromTheLastAudibleSampleAndNotFromTheTargetsEndOfTurn) {
  Conversation call;
  for (const char* id : {"a", "b"}) {
    call.speak();
    call.answer(id, 300ms);
    const Record record = call.only_record();
    EXPECT_EQ(record.ttfo_ms, 870);
    EXPECT_EQ(lengths_of_stages(record), (StageLengths{{"end of turn", 570}, {"response", 300}}));
    EXPECT_EQ(record.output_tokens, 5);
    EXPECT_FALSE(record.untimed);
  }
  EXPECT_EQ(call.began, 2);
}

TEST(VoiceTurns, ATargetMayGiveTheEndOfSpeechWithoutItsSilence) {
  Conversation call;
  call.microphone(1'000, 430);
  call.speech_stopped(430);
  call.answer("a", 300ms);
  EXPECT_EQ(call.only_record().ttfo_ms, 870);
}

TEST(VoiceTurns, ATurnIsUntimedWhereTheAudioDoesNotShowTheEndThatTheTargetHeard) {
  const std::vector<std::function<void(Conversation&)>> calls{
      [](Conversation& noisy) { noisy.microphone(2'000, 2'000); },
      [](Conversation& too_quiet) { too_quiet.microphone(2'000, 0); },
      [](Conversation& fading) { fading.microphone(2'000, 400); },
      [](Conversation& coughing) {
        coughing.microphone(1'800, 1'500);
        coughing.microphone(200, 60);
      }};
  for (const auto& speak : calls) {
    Conversation call;
    speak(call);
    call.speech_stopped(2'000);
    call.answer("a", 300ms);
    const Record record = call.only_record();
    EXPECT_EQ(record.status, Status::ok);
    EXPECT_EQ(record.untimed, true);
    EXPECT_FALSE(record.ttft_ms || record.ttfo_ms || record.total_ms || record.stages);
  }
}

TEST(VoiceTurns, ARecordingIsTimedFromItsSendingAndTextFromItsRequest) {
  Conversation call;
  call.append(pcm_of(3'000, 1'000));
  call.at += 20ms;
  call.client(R"({"type":"input_audio_buffer.commit"})");
  call.client(R"({"type":"response.create"})");
  call.answer("a", 300ms);
  EXPECT_EQ(call.only_record().ttfo_ms, 320);

  call.speak();
  call.at += 1min;
  call.client(R"({"type":"conversation.item.create","item":{"role":"user"}})");
  call.client(R"({"type":"response.create"})");
  call.answer("b", 300ms);
  EXPECT_EQ(call.only_record().ttfo_ms, 300);
}

TEST(VoiceTurns, ABargeInKeepsTheWaitOfAReplyThatWasHeardAndIsNeverAFailure) {
  const std::string barge_in =
      R"("status":"cancelled","status_details":{"reason":"turn_detected"})";
  Conversation call;
  call.speak();
  call.created("a");
  call.sound("a");
  call.target(R"({"type":"error","error":{"type":"invalid_request_error"}})");
  call.done("a", barge_in);
  const Record heard = call.only_record();
  EXPECT_EQ(heard.status, Status::ok);
  EXPECT_EQ(heard.finish_reason, "cancelled");
  EXPECT_EQ(heard.ttfo_ms, 570);

  call.speak();
  call.created("b");
  call.target(
      R"({"type":"response.output_audio_transcript.delta","response_id":"b","delta":"Hi"})");
  call.done("b", barge_in);
  const Record unheard = call.only_record();
  EXPECT_EQ(unheard.status, Status::cancelled);
  EXPECT_FALSE(unheard.ttfo_ms);
}

TEST(VoiceTurns, ATurnThatCallsAToolLastsUntilItsSound) {
  const std::string calls = R"("status":"completed","output":[{"type":"function_call"}])";
  Conversation call;
  call.speak();
  call.created("a");
  call.at += 200ms;
  call.done("a", calls);
  EXPECT_TRUE(call.turns.take_finished().empty());
  call.at += 1s;
  call.client(R"({"type":"response.create"})");
  call.answer("b", 300ms);
  const Record record = call.only_record();
  EXPECT_EQ(record.ttfo_ms, 2'070);
  EXPECT_EQ(record.input_tokens, 20);
  EXPECT_EQ(
      lengths_of_stages(record),
      (StageLengths{{"end of turn", 570}, {"response", 200}, {"tools", 1'000}, {"response", 300}}));

  call.speak();
  call.created("c");
  call.done("c", calls);
  call.speak();
  EXPECT_EQ(call.only_record().untimed, true);
}

TEST(VoiceTurns, AResponseOutsideTheConversationIsATurnOfItsOwn) {
  Conversation call;
  call.speak();
  call.client(R"({"type":"response.create","response":{"conversation":"none"}})");
  call.created("aside");
  call.created("a");
  call.at += 50ms;
  call.target(R"({"type":"response.output_text.delta","response_id":"aside","delta":"calm"})");
  call.done("aside");
  EXPECT_EQ(call.only_record().ttfo_ms, 50);
  call.sound("a");
  call.done("a");
  EXPECT_EQ(call.only_record().ttfo_ms, 620);
}

TEST(VoiceTurns, ABrokenSessionLeavesOneFailureAndAFinishedOneNone) {
  const llm::Cut cut{Status::truncated, "gone"};
  Conversation mid_reply;
  mid_reply.speak();
  mid_reply.created("a");
  mid_reply.sound("a");
  mid_reply.turns.end(cut, true, mid_reply.at);
  EXPECT_EQ(mid_reply.only_record().status, Status::truncated);

  Conversation between;
  between.turns.end(cut, true, between.at);
  EXPECT_EQ(between.only_record().status, Status::truncated);

  Conversation finished;
  finished.turns.end(cut, false, finished.at);
  EXPECT_TRUE(finished.turns.take_finished().empty());
}

TEST(VoiceTurns, SpeechThatTheTargetNeverHeardLeavesAnUntimedTurn) {
  for (const int waited_ms : {1'000, 4'000}) {
    Conversation call;
    call.microphone(600 + waited_ms, 600);
    call.turns.end({Status::cancelled, "the client left"}, false, call.at);
    const std::vector<VoiceTurns::Turn> turns = call.turns.take_finished();
    ASSERT_EQ(turns.size(), waited_ms > 1'000 ? 1 : 0);
    for (const auto& [record, start, end] : turns)
      EXPECT_EQ(std::tuple(record.untimed, to_ms(end - start)), std::tuple(true, 4'000));
  }
}

TEST(VoiceTurns, AResponseThatIsNeverHeardLastsUntilTheCallerLeaves) {
  Conversation call;
  call.speak();
  call.created("r1");
  call.target(
      R"({"type":"response.output_audio_transcript.delta","response_id":"r1","delta":"Hello"})");
  call.turns.end({Status::cancelled, "the client left"}, false, call.at + 2s);
  const Record record = call.only_record();
  EXPECT_EQ(record.total_ms, std::nullopt);
  EXPECT_EQ(lengths_of_stages(record).back(), std::pair(std::string("response"), 2'000.0));
}

TEST(VoiceTurns, GeminiIsTimedFromTheAudioAloneAndItsUsageMayFollowItsTurn) {
  Conversation call(Api::gemini_live);
  call.microphone(1'000, 430);
  call.target(R"({"serverContent":{"modelTurn":{"parts":[{"inlineData":{"mimeType":"audio/pcm",)"
              R"("data":")" +
              pcm_of(100, 100) + "\"}}]}}}");
  EXPECT_TRUE(call.turns.longest_wait());
  call.target(R"({"serverContent":{"generationComplete":true}})");
  EXPECT_FALSE(call.turns.longest_wait());
  call.target(R"({"serverContent":{"turnComplete":true}})");
  call.target(R"({"usageMetadata":{"promptTokenCount":7,"responseTokenCount":3}})");
  call.target(R"({"serverContent":{"turnComplete":true}})");
  const Record record = call.only_record();
  EXPECT_EQ(record.ttfo_ms, 570);
  EXPECT_EQ(record.input_tokens, 7);
}

TEST(VoiceTurns, InATranscriptionSessionEachTranscriptIsATurn) {
  Conversation call(Api::openai_realtime, VoiceTurns::Kind::transcription);
  call.speak();
  call.at += 100ms;
  call.target(R"({"type":"conversation.item.input_audio_transcription.completed"})");
  EXPECT_EQ(call.only_record().total_ms, 670);

  Conversation at_vllm;
  at_vllm.microphone(500, 430);
  at_vllm.client(R"({"type":"input_audio_buffer.commit","final":true})");
  at_vllm.target(R"({"type":"transcription.done","usage":{"prompt_tokens":4}})");
  const Record record = at_vllm.only_record();
  EXPECT_EQ(record.total_ms, 70);
  EXPECT_EQ(record.input_tokens, 4);
}

}  // namespace
}  // namespace tokenpace::gateway
