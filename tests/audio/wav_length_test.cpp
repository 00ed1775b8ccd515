#include <gtest/gtest.h>

#include "audio/file.h"
#include "audio/stream_decoder.h"

namespace tokenpace::audio {
namespace {

TEST(WavLength, ComesFromTheHeaderAndTheBytesThatAreThere) {
  constexpr std::size_t header = 44, channels_at = 22;
  std::string file = wav_file({.rate = 16'000, .samples = std::vector<std::int16_t>(48'000)});
  EXPECT_EQ(StreamDecoder::length_of_wav(file), 3s);
  EXPECT_EQ(StreamDecoder::length_of_wav(file + "LIST and more"), 3s);
  EXPECT_EQ(StreamDecoder::length_of_wav(file.substr(0, header + 3'200)), 100ms);
  file[channels_at] = 2;
  EXPECT_EQ(StreamDecoder::length_of_wav(file), 1'500ms);
  EXPECT_EQ(StreamDecoder::length_of_wav(file.substr(0, header)), std::nullopt);
  EXPECT_EQ(StreamDecoder::length_of_wav(file.substr(header)), std::nullopt);
}

}  // namespace
}  // namespace tokenpace::audio
