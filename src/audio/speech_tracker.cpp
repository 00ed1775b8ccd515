#include "audio/speech_tracker.h"

#include <algorithm>

#include "audio/clip.h"
#include "audio/onset.h"

namespace tokenpace::audio {
namespace {

constexpr int slices_a_second = 10, overlaps_a_second = 20;
constexpr Duration same_sound_within = 200ms;
constexpr std::size_t most_sounds = 256;

}  // namespace

void SpeechTracker::add(std::span<const std::int16_t> samples, int rate, Instant arrived_at) {
  const Duration length = duration_of(std::ssize(samples), rate);
  const Duration start = position_;
  position_ += length;
  // A microphone's piece is sent once it is full, so what it holds was said since the piece before.
  // A recording has no such past: its sender's wait begins when it is sent.
  const bool live =
      length <= 1s && arrived_at - last_arrival_.value_or(Instant{}) <= 2 * length + 100ms;
  const Instant earliest = live ? last_arrival_.value_or(arrived_at) : arrived_at;
  last_arrival_ = arrived_at;

  for (std::size_t done = 0; done < samples.size();) {
    const auto slice =
        samples.subspan(done, std::min<std::size_t>(rate / slices_a_second, samples.size() - done));
    done += slice.size();
    // With the end of the slice before, since sound must last a while to be audible.
    recent_.erase(
        recent_.begin(),
        recent_.end() - std::min<std::ptrdiff_t>(std::ssize(recent_), rate / overlaps_a_second));
    recent_.insert(recent_.end(), slice.begin(), slice.end());
    const auto end = end_of_sound(recent_, rate);
    if (!end) continue;
    const auto into = static_cast<std::int64_t>(done + *end) - std::ssize(recent_);
    const Duration place = start + duration_of(into, rate);
    note(place, std::max(arrived_at - (position_ - place), earliest));
  }
}

void SpeechTracker::note(Duration end, Instant ended_at) {
  if (sounds_.empty() || end - sounds_.back().end > same_sound_within) {
    if (sounds_.size() == most_sounds) sounds_.pop_front();
    sounds_.push_back({.begun_by = end, .end = end, .ended_at = ended_at});
  } else if (end > sounds_.back().end) {
    sounds_.back().end = end;
    sounds_.back().ended_at = ended_at;
  }
}

std::optional<SpeechTracker::Sound> SpeechTracker::take(Duration position) {
  std::optional<Sound> last;
  for (; !sounds_.empty() && sounds_.front().begun_by <= position; sounds_.pop_front())
    last = sounds_.front();
  return last;
}

void SpeechTracker::forget_ended_before(Duration position) {
  std::erase_if(sounds_, [&](const Sound& sound) { return sound.end < position; });
}

}  // namespace tokenpace::audio
