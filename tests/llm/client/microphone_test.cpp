#include "llm/client/microphone.h"

#include <gtest/gtest.h>

#include "base/base64.h"
#include "llm/client/request.h"

namespace tokenpace::llm {
namespace {

// 105 ms of speech, and then 30 of silence.
audio::Clip short_clip() {
  audio::Clip clip{.samples = std::vector<std::int16_t>(2'520, 9'000), .speech_end = 2'520};
  clip.samples.resize(3'240);
  return clip;
}

constexpr Instant microphone_opened{1h};

// It has sent the speech and 600 ms of silence. Each chunk left as late as `late` says for the
// place at which it ends.
Microphone after_sending(const std::function<Duration(Duration)>& late) {
  Microphone microphone(
      std::make_shared<EncodedSpeech>(encode_speech(short_clip(), Api::openai_realtime, {})),
      microphone_opened);
  while (microphone.sent_length() < 705ms) {
    const Instant at = microphone.next_due() + late(microphone.next_due() - microphone_opened);
    microphone.sent(at, at);
  }
  return microphone;
}

TEST(Microphone, AChunkIsDueWithItsLastSampleAndOneEndsWithTheSpeech) {
  const audio::Clip clip = short_clip();
  Microphone microphone(
      std::make_shared<EncodedSpeech>(encode_speech(clip, Api::openai_realtime, {})),
      microphone_opened);
  EXPECT_EQ(microphone.speech_ends_at(), microphone_opened + 105ms);
  std::string heard;
  for (Duration end = 5ms; end <= 205ms; end += 20ms) {
    EXPECT_EQ(microphone.next_due(), microphone_opened + end);
    EXPECT_EQ(microphone.next_ends_speech(), end == 105ms);
    heard += from_base64(scan_object(microphone.next_message())["audio"].text()).value_or("");
    EXPECT_EQ(std::ssize(heard), 48 * (end / 1ms));
    microphone.sent(microphone.next_due(), microphone.next_due());
  }
  std::string said(reinterpret_cast<const char*>(clip.samples.data()), 2 * clip.samples.size());
  said.resize(heard.size());
  EXPECT_EQ(heard, said);
}

TEST(Microphone, OnlyLatenessWithTheDecidingChunkIsTakenOffTheWait) {
  const Instant told_at = microphone_opened + 615ms;
  const Microphone late_speech =
      after_sending([](Duration at) { return at == 105ms ? 15ms : 0ms; });
  EXPECT_EQ(late_speech.lag(told_at, 605ms).certain, 0ms);
  EXPECT_EQ(late_speech.lag(told_at, 605ms).doubt, 0ms);

  const Microphone late_silence =
      after_sending([](Duration at) { return at == 605ms ? 8ms : 0ms; });
  EXPECT_EQ(late_silence.lag(told_at, 605ms).certain, 8ms);
  EXPECT_EQ(late_silence.lag(told_at, 605ms).doubt, 0ms);
}

TEST(Microphone, WhereTheDecidingChunkIsUnknownTheRestOfTheLatenessIsDoubt) {
  const Microphone microphone = after_sending([](Duration at) { return at == 305ms ? 9ms : 2ms; });
  const Microphone::Lag lag = microphone.lag(microphone_opened + 800ms, std::nullopt);
  EXPECT_EQ(lag.certain, 2ms);
  EXPECT_EQ(lag.doubt, 7ms);
}

TEST(Microphone, ATurnsBoundHasAResponseForEachPause) {
  audio::Clip clip = short_clip();
  const auto most_output = [&](const Target& target) {
    return size_of(target, {.speech = std::make_shared<audio::Clip>(clip), .output_cap = 10})
        .most.output_audio;
  };
  const Target target{.api = Api::openai_realtime};
  EXPECT_EQ(most_output(target), 10);
  clip.samples.insert(clip.samples.begin() + 1'000, 7'200, 0);
  clip.speech_end += 7'200;
  EXPECT_EQ(most_output(target), 20);
  EXPECT_EQ(most_output({.api = target.api, .turn_silence_ms = 400}), 10);
  EXPECT_EQ(most_output({.api = target.api, .turn_detection = "manual"}), 10);
}

TEST(SpeechCache, EncodesAClipOnceForEachFormat) {
  SpeechCache cache;
  const auto clip = std::make_shared<const audio::Clip>(short_clip());
  const auto pcm = cache.get(clip, Api::openai_realtime, {});
  EXPECT_EQ(cache.get(clip, Api::openai_realtime, {}), pcm);
  const auto telephone = cache.get(clip, Api::openai_realtime, {8'000, audio::Law::mu});
  EXPECT_EQ(telephone->end_of(telephone->last_of_speech), 105ms);
  EXPECT_LT(4 * telephone->silence.size(), pcm->silence.size());
}

}  // namespace
}  // namespace tokenpace::llm
