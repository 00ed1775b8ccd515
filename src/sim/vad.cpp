#include "sim/vad.h"

#include <algorithm>
#include <cstdlib>

namespace tokenpace::sim {
namespace {

constexpr std::int64_t loud_level = 328;
constexpr Duration vad_window = 10ms;
constexpr int windows_to_start = 5;

}  // namespace

Duration Vad::place_of(std::int64_t sample) const {
  if (rate_ == 0) return {};
  return origin_ + (1s * (sample / rate_)) + (Duration(1s) * (sample % rate_) / rate_);
}

void Vad::add(std::span<const std::int16_t> samples, int rate, const Arrival& arrival,
              const Listener& listener) {
  if (rate != rate_) {
    origin_ = heard();
    rate_ = rate;
    count_ = in_window_ = sum_ = squares_ = 0;
  }
  const std::int64_t window = rate * vad_window / 1s;
  while (!samples.empty()) {
    const std::size_t size = std::min<std::size_t>(window - in_window_, samples.size());
    measure(samples.first(size), arrival);
    samples = samples.subspan(size);
    if (in_window_ == window) end_window(listener);
    // Not only at a window's end, so that the very message that completes the silence decides.
    if (in_speech_ && heard() - speech_end_.place >= std::max(silence_, vad_window)) {
      in_speech_ = false;
      loud_windows_ = 0;
      listener(Change::stopped);
    }
  }
}

void Vad::measure(std::span<const std::int16_t> samples, const Arrival& arrival) {
  std::int64_t sum = 0;
  std::int64_t squares = 0;
  for (const std::int64_t sample : samples) {
    sum += sample;
    squares += sample * sample;
  }
  sum_ += sum;
  squares_ += squares;
  std::int64_t end = std::ssize(samples);
  while (end > 0 && std::abs(samples[end - 1] - offset_) < loud_level) --end;
  if (end > 0) last_loud_ = {place_of(count_ + end), arrival};
  count_ += std::ssize(samples);
  in_window_ += std::ssize(samples);
}

void Vad::end_window(const Listener& listener) {
  const std::int64_t mean = sum_ / in_window_;
  const bool loud = (squares_ / in_window_) - (mean * mean) >= loud_level * loud_level;
  in_window_ = sum_ = squares_ = 0;
  if (!loud) {
    offset_ = mean;
    loud_windows_ = 0;
    return;
  }
  if (!in_speech_ && ++loud_windows_ < windows_to_start) return;
  speech_end_ = last_loud_;
  if (in_speech_) return;
  in_speech_ = true;
  speech_start_ = heard() - (windows_to_start * vad_window);
  listener(Change::started);
}

void Vad::forget_speech() {
  in_speech_ = false;
  loud_windows_ = 0;
  speech_end_.arrival.reset();
}

}  // namespace tokenpace::sim
