#include "sim/speech.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/base64.h"

namespace tokenpace::sim {
namespace {

constexpr std::int64_t prepared_ms = 100;  // a whole number of the tone's periods

// A cosine, so that its very first sample is loud.
std::string tone_bytes(Coding coding, double level) {
  constexpr double pitch = 400;
  const int rate = rate_of(coding);
  std::vector<std::int16_t> samples;
  for (int sample = 0; sample < rate * prepared_ms / 1'000; ++sample) {
    const double phase = 2 * std::numbers::pi * pitch * sample / rate;
    samples.push_back(static_cast<std::int16_t>(level * std::cos(phase)));
  }
  if (coding != Coding::pcm) return audio::to_g711(samples, law_of(coding));
  return {reinterpret_cast<const char*>(samples.data()), 2 * samples.size()};
}

// From an endless repetition of `prepared`.
void append_span(std::string& out, std::string_view prepared, std::int64_t from_ms,
                 std::int64_t to_ms) {
  const std::size_t each_ms = prepared.size() / prepared_ms;
  while (from_ms < to_ms) {
    const std::int64_t offset = from_ms % prepared_ms;
    const std::int64_t span = std::min(prepared_ms - offset, to_ms - from_ms);
    out += prepared.substr(offset * each_ms, span * each_ms);
    from_ms += span;
  }
}

}  // namespace

std::int64_t characters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Made once, so that a chunk costs only a copy.
struct Speech::Samples {
  explicit Samples(Coding coding)
      : silence(tone_bytes(coding, 0)), tone(tone_bytes(coding, 8'000)) {}

  std::string silence, tone;
};

Speech::Speech(const Settings& settings, std::int64_t characters, bool silent, Coding coding)
    : coding_(coding),
      chunk_ms_(std::max<std::int64_t>(settings.audio_chunk / 1ms, 1)),
      silence_ms_(settings.leading_silence / 1ms) {
  constexpr std::int64_t shortest_tone_ms = 100;  // a shorter one might be taken for a click
  length_ms_ = silence_ms_ + std::max<std::int64_t>(settings.sound_per_character * characters / 1ms,
                                                    shortest_tone_ms);
  if (silent) silence_ms_ = length_ms_;
}

std::optional<Duration> Speech::silence_from(std::int64_t chunk) const {
  if (silence_ms_ == length_ms_ || chunk * chunk_ms_ > silence_ms_) return std::nullopt;
  return 1ms * (silence_ms_ - (chunk * chunk_ms_));
}

void Speech::append(std::string& out, const Samples& samples, std::int64_t first,
                    std::int64_t count) const {
  const std::int64_t from = first * chunk_ms_;
  const std::int64_t to = ms_in(first + count);
  append_span(out, samples.silence, from, std::min(to, silence_ms_));
  append_span(out, samples.tone, std::max(from, silence_ms_) - silence_ms_, to - silence_ms_);
}

void Speech::append_bytes(std::string& out, std::int64_t first, std::int64_t count) const {
  static const std::array all{Samples(Coding::pcm), Samples(Coding::mu_law),
                              Samples(Coding::a_law)};
  append(out, all.at(static_cast<std::size_t>(coding_)), first, count);
}

// A millisecond of PCM is a whole number of base64's groups, so that text can be cut as it is.
void Speech::append_base64(std::string& out, std::int64_t first, std::int64_t count) const {
  static const Samples encoded = [] {
    Samples samples(Coding::pcm);
    for (std::string* each : {&samples.silence, &samples.tone}) *each = to_base64(*each);
    return samples;
  }();
  if (coding_ == Coding::pcm) {
    append(out, encoded, first, count);
    return;
  }
  std::string bytes;
  append_bytes(bytes, first, count);
  out += to_base64(bytes);
}

}  // namespace tokenpace::sim
