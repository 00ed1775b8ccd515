#pragma once
// Finds where each sound ends in audio that arrives in pieces, and when that was.

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"

namespace tokenpace::audio {

// A position is a length of audio, from the first that was added. What is audible is as for
// end_of_sound(). It keeps a few hundredths of a second of samples.
class SpeechTracker {
 public:
  struct Sound {
    Duration begun_by{}, end{};  // positions; the end so far
    Instant ended_at;
  };

  void add(std::span<const std::int16_t> samples, int rate, Instant arrived_at);

  [[nodiscard]] Duration position() const { return position_; }
  // The last sound that had begun by that position. It and all before it are then forgotten.
  std::optional<Sound> take(Duration position);
  void forget_ended_before(Duration position);

 private:
  void note(Duration end, Instant ended_at);

  std::vector<std::int16_t> recent_;
  std::deque<Sound> sounds_;
  Duration position_{};
  std::optional<Instant> last_arrival_;
};

}  // namespace tokenpace::audio
