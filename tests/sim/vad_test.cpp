#include "sim/vad.h"

#include <gtest/gtest.h>

#include <vector>

namespace tokenpace::sim {
namespace {

class VadTest : public testing::Test {
 protected:
  // A square wave about `offset`, as one message that arrives when its sound ends.
  void hear(int ms, int level, int offset = 0) {
    std::vector<std::int16_t> samples(16 * ms);
    for (std::size_t at = 0; at < samples.size(); ++at)
      samples[at] = static_cast<std::int16_t>(offset + (at % 2 == 0 ? level : -level));
    clock_ += 1ms * ms;
    vad_.add(samples, 16'000, Arrival::exactly(clock_),
             [this](Vad::Change change) { changes_.push_back(change); });
  }

  Vad vad_;
  Instant clock_;
  std::vector<Vad::Change> changes_;
};

TEST_F(VadTest, StopsWithTheMessageThatCompletesTheSilence) {
  vad_.set_silence(200ms);
  hear(100, 0);
  hear(303, 5'000);
  hear(199, 0);
  EXPECT_EQ(changes_, std::vector{Vad::Change::started});
  EXPECT_EQ(vad_.speech_start(), 100ms);

  hear(1, 0);
  EXPECT_EQ(changes_, (std::vector{Vad::Change::started, Vad::Change::stopped}));
  EXPECT_EQ(vad_.speech_end(), 403ms);
  EXPECT_EQ(vad_.speech_end_arrival()->at, Instant{} + 403ms);
}

TEST_F(VadTest, APauseShorterThanTheSilenceIsPartOfTheSpeech) {
  hear(100, 5'000);
  hear(490, 0);
  hear(100, 5'000);
  hear(500, 0);
  EXPECT_EQ(changes_.size(), 2);
  EXPECT_EQ(vad_.speech_end(), 690ms);
}

TEST_F(VadTest, HearsNoSpeechInAClickInHissOrInAnOffset) {
  hear(40, 20'000);
  hear(500, 300);
  hear(500, 0, 4'000);
  EXPECT_TRUE(changes_.empty());
  EXPECT_FALSE(vad_.speech_end_arrival());
}

}  // namespace
}  // namespace tokenpace::sim
