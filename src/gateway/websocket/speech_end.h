#pragma once

// Finds when a caller stopped speaking, in the audio that a session relays.

#include <optional>

#include "audio/speech_tracker.h"
#include "llm/dialect/realtime/client_event.h"

namespace tokenpace::gateway {

// Each answer uses up the speech that it is about, and is absent where the audio does not show an
// end: it was too quiet, too noisy or unreadable.
class SpeechEnd {
 public:
  void add(const llm::realtime::ClientEvent::Sound& sound, llm::realtime::SoundFormat usual,
           Instant at);
  void forget() { tracker_.take(Duration::max()); }
  void target_heard_start(std::optional<double> audio_ms);

  // The client has said that the caller is done.
  std::optional<Instant> as_committed();
  // The target has ended the turn. It may have said where in the audio, and how long a silence it
  // waits for.
  std::optional<Instant> as_detected(std::optional<double> audio_ms,
                                     std::optional<double> silence_ms);

 private:
  audio::SpeechTracker tracker_;
  std::string half_sample_;
};

}  // namespace tokenpace::gateway
