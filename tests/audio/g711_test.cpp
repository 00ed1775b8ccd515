#include "audio/g711.h"

#include <gtest/gtest.h>

namespace tokenpace::audio {
namespace {

TEST(G711, KnownBytesHaveTheStandardsValues) {
  using Samples = std::vector<std::int16_t>;
  EXPECT_EQ(from_g711(std::string_view("\xFF\x80\x00\xEF", 4), Law::mu),
            (Samples{0, 32'124, -32'124, 132}));
  EXPECT_EQ(from_g711("\xD5\x55\xAA\x2A", Law::a), (Samples{8, -8, 32'256, -32'256}));
}

TEST(G711, EverySampleComesBackWithinAStep) {
  for (const Law law : {Law::mu, Law::a}) {
    for (int sample = -32'768; sample < 32'768; ++sample) {
      const std::vector one{static_cast<std::int16_t>(sample)};
      ASSERT_NEAR(from_g711(to_g711(one, law), law)[0], sample, 8 + (std::abs(sample) / 30.0));
    }
  }
}

}  // namespace
}  // namespace tokenpace::audio
