#pragma once
// The sound that the simulator speaks: some silence, then a tone. It is cut at whole milliseconds.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "audio/g711.h"
#include "sim/settings.h"

namespace tokenpace::sim {

constexpr int speech_rate = 24'000;
constexpr std::int64_t audio_token_ms = 100;

constexpr std::int64_t audio_tokens(std::int64_t ms) {
  return (ms + audio_token_ms - 1) / audio_token_ms;
}

// PCM has 16 bits at speech_rate. The other two are G.711's, with 8 bits at 8 kHz.
enum class Coding : std::uint8_t { pcm, mu_law, a_law };

constexpr int rate_of(Coding coding) {
  return coding == Coding::pcm ? speech_rate : audio::g711_rate;
}
constexpr audio::Law law_of(Coding coding) {
  return coding == Coding::mu_law ? audio::Law::mu : audio::Law::a;
}

std::int64_t characters_in(std::string_view utf8);

class Speech {
 public:
  Speech(const Settings& settings, std::int64_t characters, bool silent,
         Coding coding = Coding::pcm);

  [[nodiscard]] std::int64_t length_ms() const { return length_ms_; }
  [[nodiscard]] std::int64_t chunks() const { return (length_ms_ + chunk_ms_ - 1) / chunk_ms_; }
  [[nodiscard]] std::int64_t ms_in(std::int64_t chunks) const {
    return std::min(chunks * chunk_ms_, length_ms_);
  }
  // What a player has to play before the tone, from the start of that chunk. Nothing where the tone
  // has begun by then, or never does.
  [[nodiscard]] std::optional<Duration> silence_from(std::int64_t chunk) const;

  // So many chunks, from the first given.
  void append_bytes(std::string& out, std::int64_t first, std::int64_t count) const;
  void append_base64(std::string& out, std::int64_t first, std::int64_t count) const;

 private:
  struct Samples;
  void append(std::string& out, const Samples& samples, std::int64_t first,
              std::int64_t count) const;

  Coding coding_;
  std::int64_t chunk_ms_, silence_ms_, length_ms_;
};

}  // namespace tokenpace::sim
