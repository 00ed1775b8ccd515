#include "audio/file.h"

#include <cmath>
#include <numbers>

#include "audio/onset.h"
#include "audio/stream_decoder.h"
#include "base/random.h"
#include "support/expect.h"
#include "support/wav.h"

namespace tokenpace::audio {
namespace {

void expect_the_tone(const Clip& clip) {
  ASSERT_EQ(clip.rate, 24'000);
  EXPECT_NEAR(to_ms(clip.duration()), 600, 1);
  EXPECT_NEAR(to_ms(duration_of(static_cast<std::int64_t>(clip.speech_end), clip.rate)), 400, 10);
  for (const std::size_t at : {3'000U, 4'015U, 7'777U}) {
    const double wanted =
        0.5 * std::sin(2 * std::numbers::pi * 400 * static_cast<double>(at) / 24e3);
    EXPECT_NEAR(clip.samples.at(at) / 32768.0, wanted, 0.03);
  }
}

TEST(AudioFile, GivesTheSameSpeechHoweverItWasSaved) {
  for (const Wav& wav :
       {Wav{}, Wav{.rate = 8'000}, Wav{.rate = 44'100, .channels = 2}, Wav{.bits = 8},
        Wav{.rate = 48'000, .bits = 24}, Wav{.bits = 32}, Wav{.bits = 32, .tag = Wav::floats},
        Wav{.rate = 8'000, .bits = 8, .tag = Wav::mu_law},
        Wav{.channels = 6, .bits = 24, .extensible = true}, Wav{.length = 0xFFFF'FFFF},
        Wav{.length = 0x7FFF'FFFF}, Wav{.length = 0}}) {
    SCOPED_TRACE(testing::Message() << wav.rate << " Hz, " << wav.bits << " bits, tag " << wav.tag
                                    << ", length " << wav.length.value_or(1));
    expect_the_tone(decode_clip(wav.file(100, 300, 200), "a.wav"));
  }
}

TEST(AudioFile, SpeechEndsBeforeTheSteadyNoiseThatFollowsIt) {
  for (const double noise : {0.0, 400.0, 700.0, 1'400.0}) {
    for (const std::size_t padding : {0U, 9'000U}) {
      Clip clip = decode_clip(Wav().file(100, 300, 600), "a.wav");
      Random random(1);
      for (std::int16_t& sample : clip.samples)
        sample = static_cast<std::int16_t>(sample + (noise * 3.5 * (random.uniform() - 0.5)));
      clip.samples.resize(clip.samples.size() + padding);
      EXPECT_NEAR(static_cast<double>(decode_clip(wav_file(clip), "b.wav").speech_end), 9'600, 240)
          << noise;
    }
  }
}

TEST(AudioFile, SpeechThatFadesIsNotTakenForNoise) {
  Clip clip = decode_clip(Wav().file(0, 1'000, 0), "a.wav");
  for (std::size_t i = 12'000; i < clip.samples.size(); ++i)
    clip.samples[i] = static_cast<std::int16_t>(clip.samples[i] *
                                                std::exp(-static_cast<double>(i - 12'000) / 2'400));
  EXPECT_EQ(decode_clip(wav_file(clip), "b.wav").speech_end, end_of_sound(clip.samples, clip.rate));
}

TEST(AudioFile, SurvivesResamplingAndWriting) {
  const Clip clip = decode_clip(Wav().file(100, 300, 200), "a.wav");
  const Clip lower = resampled(clip, 16'000);
  EXPECT_EQ(lower.speech_end, clip.speech_end * 2 / 3);
  expect_the_tone(decode_clip(wav_file(lower), "b.wav"));
  EXPECT_EQ(decode_clip(wav_file(clip), "c.wav").samples, clip.samples);
}

TEST(AudioFile, SaysWhatIsWrongWithOne) {
  const auto error_of = [](std::string bytes) {
    return error_from([&] { decode_clip(std::move(bytes), "my talk.x"); });
  };
  EXPECT_THAT(error_of(""), HasSubstr("is empty"));
  EXPECT_THAT(error_of("Hello, this is some text."), HasSubstr("not a WAV file"));
  EXPECT_THAT(error_of(Wav().file(500, 0, 0)), HasSubstr("is silent"));
  EXPECT_THAT(error_of(Wav().file(0, 0, 0)), HasSubstr("is silent"));
  EXPECT_THAT(error_of(Wav{.rate = 4'000, .bits = 8}.file(302'000, 0, 0)),
              HasSubstr("over the limit"));
  for (const auto& [start, name] : {std::pair{"ID3\4", "mp3"},
                                    {"\xFF\xFB\x90", "mp3"},
                                    {"OggS", "ogg"},
                                    {"fLaC", "flac"},
                                    {"....ftypM4A ", "m4a"}}) {
    EXPECT_THAT(error_of(start), AllOf(HasSubstr(name), HasSubstr("ffmpeg -i 'my talk.x'")));
  }
  const Scratch scratch;
  const std::string huge = scratch.file("huge.wav", Wav().file(0, 100, 0));
  std::filesystem::resize_file(huge, std::uintmax_t{1} << 29U);
  EXPECT_THAT(error_from([&] { read_clips(huge); }), HasSubstr("256 MiB"));
  EXPECT_THAT(error_from([&] { read_clips(huge + "x"); }), HasSubstr("no such file"));
}

TEST(AudioFile, AFolderGivesItsRecordingsByName) {
  const Scratch scratch;
  const auto folder = std::filesystem::path(scratch.file("notes.txt", "hello")).parent_path();
  EXPECT_THAT(error_from([&] { read_clips(folder); }), HasSubstr("holds no WAV file"));
  std::ignore = scratch.file("b.WAV", Wav().file(0, 200, 0));
  std::ignore = scratch.file("a.wav", Wav().file(0, 100, 0));
  std::ignore = scratch.file("._a.wav", "what macOS leaves beside a file");
  const auto clips = read_clips(folder);
  ASSERT_EQ(clips.size(), 2);
  EXPECT_EQ(clips[0]->duration(), 100ms);
  EXPECT_EQ(clips[1]->duration(), 200ms);
}

std::string streamed_samples(std::string_view bytes, std::size_t step) {
  StreamDecoder decoder({}, std::nullopt);
  std::string samples;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::string_view piece = bytes.substr(at, step);
    while (const auto more = decoder.next(piece)) samples += more->bytes;
  }
  return samples + decoder.problem();
}

TEST(StreamedWav, HasTheSameSamplesWhateverItsLengthsSayAndWhereverItIsSplit) {
  const std::string samples = Wav().samples(10, 30, 0);
  const std::string whole = Wav().file(10, 30, 0);
  const std::string two_files = whole + std::string("LIST\3\0\0\0abc\0", 12) + whole;
  for (const std::size_t step : {1U, 7U, 100'000U}) {
    for (const std::uint32_t length : {0U, 100U, 0x7FFF'FFFFU, 0xFFFF'FFFFU})
      EXPECT_EQ(streamed_samples(Wav{.length = length}.file(10, 30, 0), step), samples) << length;
    EXPECT_EQ(streamed_samples(two_files, step), samples + samples);
    EXPECT_EQ(streamed_samples(Wav{.channels = 2}.file(10, 30, 0), step), samples);
    for (const Wav& wide :
         {Wav{.bits = 24, .extensible = true}, Wav{.bits = 32, .tag = Wav::floats}})
      EXPECT_EQ(streamed_samples(wide.file(10, 30, 0), step).size(), samples.size());
  }
}

}  // namespace
}  // namespace tokenpace::audio
