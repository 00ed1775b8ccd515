#include "audio/onset.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tokenpace::audio {
namespace {

constexpr int windows_needed = 5;

std::optional<std::size_t> end_above(std::span<const std::int16_t> samples, int rate,
                                     double level) {
  OnsetDetector backwards(rate, level);
  backwards.add(std::vector(samples.rbegin(), samples.rend()));
  const auto from_end = backwards.onset();
  return from_end ? std::optional(samples.size() - *from_end) : std::nullopt;
}

// Of each 50 ms, from the last to the first.
std::vector<double> levels_of(std::span<const std::int16_t> samples, int rate) {
  const auto size = static_cast<std::size_t>(rate / 20);
  std::vector<double> levels;
  for (; samples.size() >= size; samples = samples.first(samples.size() - size)) {
    double sum = 0;
    double squares = 0;
    for (const double sample : samples.last(size)) {
      sum += sample;
      squares += sample * sample;
    }
    const auto count = static_cast<double>(size);
    levels.push_back(std::sqrt(std::max(squares - (sum * sum / count), 0.0) / count));
  }
  return levels;
}

}  // namespace

void OnsetDetector::add(std::span<const std::int16_t> samples) {
  for (const double sample : samples) {
    if (loud_windows_ == windows_needed) return;
    if (!first_loud_in_window_ && std::abs(sample - offset_) > level_)
      first_loud_in_window_ = count_;
    sum_ += sample;
    squares_ += sample * sample;
    ++count_;
    if (++in_window_ == window_size_) end_window();
  }
}

void OnsetDetector::end_window() {
  const double mean = sum_ / in_window_;
  if ((squares_ / in_window_) - (mean * mean) <= level_ * level_) {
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
  return end_above(samples, rate, OnsetDetector::audible_level);
}

// Speech fades within a quarter of a second, so what stays level for longer and is far below it
// is noise.
std::optional<std::size_t> end_of_speech(std::span<const std::int16_t> samples, int rate) {
  constexpr std::size_t steady_windows = 5;
  constexpr double steady_ratio = 2, speech_over_noise = 4;
  const std::optional<std::size_t> end = end_of_sound(samples, rate);
  const std::vector<double> levels = levels_of(samples.first(end.value_or(0)), rate);
  if (levels.size() <= steady_windows) return end;
  const auto [lowest, noise] = std::ranges::minmax(std::span(levels).first(steady_windows));
  if (noise > steady_ratio * lowest || speech_over_noise * noise > std::ranges::max(levels))
    return end;
  const auto above_the_noise = end_above(samples, rate, steady_ratio * noise);
  return above_the_noise ? above_the_noise : end;
}

}  // namespace tokenpace::audio
