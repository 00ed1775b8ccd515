#pragma once
// A caller's speech as the messages of a realtime API, and when each is due. It does no I/O.

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "audio/clip.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm {

constexpr Duration chunk_length = 20ms;
// Detectors that go by meaning wait for up to 8 s. This is on top of any silence that was asked
// for.
constexpr Duration most_silence = 15s;

// A clip in chunks. The first is short, so that one of them ends exactly where the speech does.
struct EncodedSpeech {
  std::vector<std::string> messages;
  std::string silence;  // a chunk of it
  std::size_t last_of_speech = 0;
  Duration first_length{}, usual_length{};

  // Where a chunk ends, which is when a microphone has all of it. Those past the clip are silence.
  [[nodiscard]] Duration end_of(std::size_t chunk) const {
    return first_length + (usual_length * static_cast<std::int64_t>(chunk));
  }
};

EncodedSpeech encode_speech(const audio::Clip& original, Api api, realtime::SoundFormat format);

// The times for which the speech falls quiet for that long, and then goes on.
std::int64_t count_pauses(const audio::Clip& clip, Duration least);

// Encodes each clip once for all of one target's calls, on any thread.
class SpeechCache {
 public:
  using Clip = std::shared_ptr<const audio::Clip>;

  std::shared_ptr<const EncodedSpeech> get(const Clip& clip, Api api, realtime::SoundFormat format);
  // In the format that was last asked for, so that no timing thread has to do it.
  void prepare(const Clip& clip, Api api);

 private:
  struct Entry {
    realtime::SoundFormat format;
    std::shared_ptr<const EncodedSpeech> speech;
  };
  std::mutex mutex_;
  std::map<Clip, Entry> entries_;
  std::optional<realtime::SoundFormat> last_format_;
};

// One turn's audio: the clip, and then silence. It keeps how late each chunk really left.
class Microphone {
 public:
  Microphone(std::shared_ptr<const EncodedSpeech> speech, Instant began)
      : speech_(std::move(speech)), began_(began) {}

  [[nodiscard]] Instant next_due() const { return began_ + speech_->end_of(next_); }
  [[nodiscard]] const std::string& next_message() const;
  // That message left between these two times.
  void sent(Instant at, Instant by);

  [[nodiscard]] bool next_ends_speech() const { return next_ == speech_->last_of_speech; }
  [[nodiscard]] Duration speech_length() const { return speech_->end_of(speech_->last_of_speech); }
  [[nodiscard]] Instant speech_ends_at() const { return began_ + speech_length(); }
  [[nodiscard]] Duration sent_length() const {
    return next_ == 0 ? Duration{} : speech_->end_of(next_ - 1);
  }

  // A server ends the turn on hearing some chunk, so our lateness with that one delays its answer.
  // `certain` is a delay that was surely ours, and it may have been more by `doubt`.
  struct Lag {
    Duration certain{}, doubt{};
  };
  // By `told_at` the server had ended the turn, on hearing this much of the audio if it said so.
  [[nodiscard]] Lag lag(Instant told_at, std::optional<Duration> heard) const;

 private:
  struct Sent {
    Instant at, by;
  };
  std::shared_ptr<const EncodedSpeech> speech_;
  Instant began_;
  std::size_t next_ = 0;
  std::vector<Sent> sent_;  // from the last chunk of speech
};

}  // namespace tokenpace::llm
