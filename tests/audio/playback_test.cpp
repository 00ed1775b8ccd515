#include "audio/playback.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

namespace tokenpace::audio {
namespace {

constexpr int test_rate = 24'000;
using Samples = std::vector<std::int16_t>;

Samples quiet(int ms, std::int16_t offset = 0) {
  Samples samples(ms * test_rate / 1000, offset);
  return samples;
}

Samples tone(int ms, double level = 8'000) {
  Samples samples = quiet(ms);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i] = static_cast<std::int16_t>(
        level * std::cos(2 * std::numbers::pi * 400 * static_cast<double>(i) / test_rate));
  }
  return samples;
}

Samples operator+(Samples first, const Samples& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Instant at_ms(int ms) { return Instant{} + 1h + (ms * 1ms); }
Arrival arriving(int ms) { return Arrival::exactly(at_ms(ms)); }

TEST(Playback, TheFirstSoundIsItsArrivalPlusTheSilenceBeforeIt) {
  Playback playback;
  playback.add(quiet(123) + tone(100), test_rate, arriving(200));
  EXPECT_EQ(playback.first_sound(), at_ms(323));
  EXPECT_EQ(playback.leading_silence(), 123ms);
  EXPECT_EQ(playback.length(), 223ms);
}

TEST(Playback, SilenceThatWasPlayedWhileWaitingAddsNothing) {
  Playback playback;
  playback.add(quiet(40), test_rate, arriving(0));
  playback.add(tone(100), test_rate, arriving(500));
  EXPECT_EQ(playback.first_sound(), at_ms(500));
  EXPECT_EQ(playback.stall(), 0ms);
}

TEST(Playback, AClickHissAndAnOffsetAreNotSound) {
  Playback playback;
  playback.add(tone(20) + quiet(30) + tone(200, 300) + quiet(100, 5'000), test_rate, arriving(0));
  EXPECT_EQ(playback.first_sound(), std::nullopt);
}

TEST(Playback, AStallIsTheTimeThatThePlayerRanDry) {
  Playback playback;
  playback.add(tone(20), test_rate, arriving(0));
  playback.add(tone(100), test_rate, arriving(30));
  playback.add(tone(100), test_rate, arriving(50));
  playback.add(tone(100), test_rate, arriving(300));
  EXPECT_EQ(playback.first_sound(), at_ms(0));
  EXPECT_EQ(playback.stall(), 10ms + 70ms);
}

TEST(Playback, BytesMayBeSplitAnywhere) {
  const Samples samples = quiet(30) + tone(80);
  const std::string_view bytes(reinterpret_cast<const char*>(samples.data()), samples.size() * 2);
  for (const std::size_t step : {1, 3, 481, 4'096}) {
    Playback playback;
    for (std::size_t i = 0; i < bytes.size(); i += step)
      playback.add_bytes(bytes.substr(i, step), test_rate, arriving(5));
    EXPECT_NEAR(to_ms(playback.first_sound().value() - at_ms(0)), 35, 0.002) << step;
    EXPECT_NEAR(to_ms(playback.length()), 110, 0.003) << step;
  }
}

TEST(Playback, ASoundThatWasReadLateHasSlack) {
  Playback playback;
  playback.add(tone(100), test_rate, {.at = at_ms(50), .earliest = at_ms(42)}, true);
  EXPECT_EQ(playback.first_sound_slack(), 8ms);
}

TEST(Onset, SpeechEndsAtItsLastAudibleSample) {
  EXPECT_EQ(end_of_sound(tone(200) + quiet(333), test_rate), tone(200).size());
  EXPECT_EQ(end_of_sound(quiet(500), test_rate), std::nullopt);
}

}  // namespace
}  // namespace tokenpace::audio
