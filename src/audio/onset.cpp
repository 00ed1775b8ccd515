#include "audio/onset.h"

#include <cmath>
#include <vector>

namespace tokenpace::audio {
namespace {

constexpr double audible_level = 327.68;  // -40 dBFS
constexpr int windows_needed = 5;

}  // namespace

void OnsetDetector::add(std::span<const std::int16_t> samples) {
  for (const double sample : samples) {
    if (loud_windows_ == windows_needed) return;
    if (!first_loud_in_window_ && std::abs(sample - offset_) > audible_level)
      first_loud_in_window_ = count_;
    sum_ += sample;
    squares_ += sample * sample;
    ++count_;
    if (++in_window_ == window_size_) end_window();
  }
}

void OnsetDetector::end_window() {
  const double mean = sum_ / in_window_;
  if ((squares_ / in_window_) - (mean * mean) <= audible_level * audible_level) {
    loud_windows_ = 0;
    first_loud_.reset();
    offset_ = mean;
  } else if (loud_windows_++ == 0) {
    first_loud_ = first_loud_in_window_.value_or(count_ - in_window_);
  }
  in_window_ = 0;
  sum_ = squares_ = 0;
  first_loud_in_window_.reset();
}

std::optional<std::int64_t> OnsetDetector::onset() const {
  return loud_windows_ == windows_needed ? first_loud_ : std::nullopt;
}

std::optional<std::int64_t> OnsetDetector::candidate() const {
  return first_loud_ ? first_loud_ : first_loud_in_window_;
}

std::optional<std::size_t> end_of_sound(std::span<const std::int16_t> samples, int rate) {
  OnsetDetector backwards(rate);
  backwards.add(std::vector(samples.rbegin(), samples.rend()));
  const auto from_end = backwards.onset();
  return from_end ? std::optional(samples.size() - *from_end) : std::nullopt;
}

}  // namespace tokenpace::audio
