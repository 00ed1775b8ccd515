#include "gateway/websocket/speech_end.h"

#include <algorithm>
#include <cstring>

#include "base/base64.h"

namespace tokenpace::gateway {
namespace {

// How far a target's detector may be from ours, in each direction, over the same speech.
constexpr Duration target_stops_sooner_by = 200ms, target_stops_later_by = 500ms;
constexpr Duration least_silence = 100ms;

}  // namespace

void SpeechEnd::add(const llm::realtime::ClientEvent::Sound& sound,
                    llm::realtime::SoundFormat usual, Instant at) {
  const auto [rate, law] = sound.format.value_or(usual);
  const std::string_view escaped = sound.base64.escaped();
  auto bytes = contains(escaped, "\\") ? from_base64(sound.base64.text()) : from_base64(escaped);
  if (rate == 0 || !bytes) {
    forget();
  } else if (law) {
    tracker_.add(audio::from_g711(*bytes, *law), rate, at);
  } else if (!bytes->empty()) {
    bytes->insert(0, half_sample_);
    std::vector<std::int16_t> samples(bytes->size() / 2);
    half_sample_ = bytes->substr(samples.size() * 2);
    if (!samples.empty()) std::memcpy(samples.data(), bytes->data(), samples.size() * 2);
    tracker_.add(samples, rate, at);
  }
}

void SpeechEnd::target_heard_start(std::optional<double> audio_ms) {
  if (audio_ms) tracker_.forget_ended_before(from_ms(*audio_ms));
}

std::optional<Instant> SpeechEnd::as_committed() {
  const auto sound = tracker_.take(Duration::max());
  return sound ? std::optional(sound->ended_at) : std::nullopt;
}

// The target's figures only check ours: OpenAI's position includes the silence, and others' do not.
std::optional<Instant> SpeechEnd::as_detected(std::optional<double> audio_ms,
                                              std::optional<double> silence_ms) {
  const auto sound = tracker_.take(audio_ms ? from_ms(*audio_ms) : Duration::max());
  if (!sound) return std::nullopt;
  const Duration awaited = silence_ms ? from_ms(*silence_ms) : 2 * least_silence;
  const Duration least = std::max(awaited - target_stops_sooner_by, awaited / 2);
  if (tracker_.position() - sound->end < least) return std::nullopt;
  if (!audio_ms) return sound->ended_at;
  const Duration silence = from_ms(*audio_ms) - sound->end;
  const bool excludes_silence = silence >= -target_stops_sooner_by && silence <= least_silence;
  const bool includes_it =
      silence >= least && (!silence_ms || silence <= awaited + target_stops_later_by);
  return excludes_silence || includes_it ? std::optional(sound->ended_at) : std::nullopt;
}

}  // namespace tokenpace::gateway
