#pragma once
// When a listener would hear a reply, from the arrival times of its audio.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "audio/onset.h"
#include "base/clock.h"

namespace tokenpace::audio {

// A player with no buffer of its own: it plays each sample as soon as it has come and those before
// it have been played. It does no I/O. Several replies may be fed to it in turn, as one.
class Playback {
 public:
  // `more_follows` is whether anything came after these samples in the same read, in which case
  // they may have arrived before it did.
  void add(std::span<const std::int16_t> samples, int rate, const Arrival& arrival,
           bool more_follows = false);
  // The same from little-endian bytes, which may split a sample.
  void add_bytes(std::string_view bytes, int rate, const Arrival& arrival,
                 bool more_follows = false);
  // Once the first sound has been found, the length of the rest is enough.
  void add_length(std::int64_t samples, int rate, const Arrival& arrival);

  [[nodiscard]] std::optional<Instant> first_sound() const;
  [[nodiscard]] Duration first_sound_slack() const { return slack_; }  // it may be this much sooner
  [[nodiscard]] Duration leading_silence() const { return leading_silence_; }
  [[nodiscard]] Duration stall() const { return stall_; }  // for which it ran dry after that sound
  [[nodiscard]] Duration length() const { return length_; }

 private:
  std::optional<OnsetDetector> detector_;
  std::int64_t count_ = 0;
  Instant ends_at_, ends_at_earliest_;  // of all that it has been given
  Instant candidate_at_;
  Duration slack_{}, leading_silence_{}, stall_{}, length_{};
  std::optional<char> half_sample_;
};

}  // namespace tokenpace::audio
