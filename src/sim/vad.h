#pragma once
// The simulator's voice activity detection, by the energy of the sound. It does no I/O.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/clock.h"

namespace tokenpace::sim {

// Speech starts once the level of each 10 ms has been over -40 dBFS for 50 ms, and stops after a
// silence of a set length. Places are measured in the audio, from the first that was added.
class Vad {
 public:
  enum class Change : std::uint8_t { started, stopped };
  using Listener = std::function<void(Change)>;

  // `arrival` is of these samples.
  void add(std::span<const std::int16_t> samples, int rate, const Arrival& arrival,
           const Listener& listener);
  void set_silence(Duration silence) { silence_ = silence; }
  void forget_speech();

  [[nodiscard]] bool in_speech() const { return in_speech_; }
  [[nodiscard]] Duration silence() const { return silence_; }
  [[nodiscard]] Duration heard() const { return place_of(count_); }
  [[nodiscard]] Duration speech_start() const { return speech_start_; }
  [[nodiscard]] Duration speech_end() const { return speech_end_.place; }
  // Of the last sample of speech, if there has been any since forget_speech().
  [[nodiscard]] std::optional<Arrival> speech_end_arrival() const { return speech_end_.arrival; }

 private:
  struct Mark {
    Duration place{};
    std::optional<Arrival> arrival;
  };

  [[nodiscard]] Duration place_of(std::int64_t sample) const;
  void measure(std::span<const std::int16_t> samples, const Arrival& arrival);
  void end_window(const Listener& listener);

  Duration silence_ = 500ms;
  int rate_ = 0;
  Duration origin_{};       // what was heard before the rate last changed
  std::int64_t count_ = 0;  // since then
  std::int64_t in_window_ = 0, sum_ = 0, squares_ = 0, offset_ = 0;
  int loud_windows_ = 0;
  bool in_speech_ = false;
  Duration speech_start_{};
  Mark last_loud_, speech_end_;
};

}  // namespace tokenpace::sim
