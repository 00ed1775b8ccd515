#include "audio/mp3_decoder.h"

#include <gtest/gtest.h>

#include "audio/onset.h"
#include "sim/audio_codec.h"

namespace tokenpace::audio {
namespace {

// 300 ms of silence, and then 1,700 ms of a tone.
std::string mp3_of_a_late_tone() {
  std::string pcm(std::size_t{48} * 300, '\0');
  for (int i = 0; i < 24 * 1'700; ++i) pcm += i % 48 < 24 ? "\x01\x20" : "\x01\xE0";
  sim::Compressor compressor("mp3");
  const std::string start = compressor.add(pcm);
  return start + compressor.finish();
}

TEST(Mp3Decoder, FindsTheSoundAndTheLengthHoweverTheBytesAreSplit) {
  if (!sim::Compressor::writes("mp3")) GTEST_SKIP() << "libsndfile cannot write MP3";
  const std::string file = mp3_of_a_late_tone();
  for (const std::size_t piece : {std::size_t{1}, std::size_t{700}, file.size()}) {
    Mp3Decoder decoder;
    OnsetDetector detector(24'000);
    std::int64_t length = 0, decoded = 0;
    for (std::size_t at = 0; at < file.size(); at += piece) {
      decoder.feed(std::string_view(file).substr(at, piece));
      while (const auto frame = decoder.next(!detector.onset())) {
        EXPECT_EQ(frame->rate, 24'000);
        detector.add(frame->samples);
        length += frame->length;
        decoded += std::ssize(frame->samples);
      }
    }
    // The encoder adds up to 50 ms at each end.
    EXPECT_NEAR(static_cast<double>(detector.onset().value()) / 24, 325, 30);
    EXPECT_NEAR(static_cast<double>(length) / 24, 2'050, 50);
    EXPECT_LT(decoded / 24, 450);
  }
}

TEST(Mp3Decoder, GivesUpOnWhatHoldsNoFrames) {
  for (const std::string& start : {std::string("ID3\x04\0\0\x7F\x7F\x7F\x7F", 10), std::string()}) {
    Mp3Decoder decoder;
    decoder.feed(start);
    for (int i = 0; i < 20; ++i) {
      decoder.feed(std::string(Mp3Decoder::max_bytes_between_frames / 16, 'x'));
      EXPECT_FALSE(decoder.next(true));
    }
    EXPECT_TRUE(decoder.failed());
  }
}

}  // namespace
}  // namespace tokenpace::audio
