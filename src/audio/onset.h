#pragma once
// Finds where sound becomes audible.

#include <cstdint>
#include <optional>
#include <span>

namespace tokenpace::audio {

// Sound is audible once its level over each 10 ms, less any constant offset, has stayed above
// -40 dBFS for 50 ms. So a click is not, and neither is hiss.
class OnsetDetector {
 public:
  static constexpr double audible_level = 327.68;  // -40 dBFS

  explicit OnsetDetector(int rate, double level = audible_level)
      : window_size_(rate / 100), level_(level) {}

  void add(std::span<const std::int16_t> samples);  // It reads no further once it has found it.

  // The first loud sample of that sound, counted from the first that was added.
  [[nodiscard]] std::optional<std::int64_t> onset() const;
  // The same for what may yet prove to be it.
  [[nodiscard]] std::optional<std::int64_t> candidate() const;

 private:
  void end_window();

  int window_size_;
  double level_;
  std::int64_t count_ = 0;
  int in_window_ = 0, loud_windows_ = 0;
  double sum_ = 0, squares_ = 0, offset_ = 0;
  std::optional<std::int64_t> first_loud_in_window_, first_loud_;
};

// The sample after the last audible one. Nothing where all is silent.
std::optional<std::size_t> end_of_sound(std::span<const std::int16_t> samples, int rate);
// The same for a recording, less any steady noise that follows the speech, as of a fan or a line.
std::optional<std::size_t> end_of_speech(std::span<const std::int16_t> samples, int rate);

}  // namespace tokenpace::audio
