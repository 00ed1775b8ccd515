#pragma once
// A piece of sound: 16-bit samples on one channel.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/clock.h"

namespace tokenpace::audio {

constexpr Duration duration_of(std::int64_t samples, std::int64_t rate) {
  return std::chrono::nanoseconds(samples * 1'000'000'000 / rate);
}

struct Clip {
  int rate = 24'000;
  std::vector<std::int16_t> samples;
  std::size_t speech_end = 0;  // the sample after the last audible one

  [[nodiscard]] Duration duration() const { return duration_of(std::ssize(samples), rate); }
};

}  // namespace tokenpace::audio
