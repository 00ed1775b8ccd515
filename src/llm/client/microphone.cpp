#include "llm/client/microphone.h"

#include <algorithm>

#include "audio/file.h"
#include "base/base64.h"

namespace tokenpace::llm {

EncodedSpeech encode_speech(const audio::Clip& original, Api api, realtime::SoundFormat format) {
  audio::Clip clip = audio::resampled(original, format.rate);
  const auto message_of = [&](std::span<const std::int16_t> samples) {
    const std::string_view pcm(reinterpret_cast<const char*>(samples.data()), samples.size_bytes());
    return realtime::protocol_of(api).append(
        format.law ? to_base64(audio::to_g711(samples, *format.law)) : to_base64(pcm));
  };
  const auto usual = static_cast<std::size_t>(format.rate * chunk_length / 1s);
  const std::size_t last_sample = std::max<std::size_t>(clip.speech_end, 1) - 1;
  const std::size_t first = (last_sample % usual) + 1;
  const std::size_t whole_chunks =
      (std::max(clip.samples.size(), first) - first + usual - 1) / usual;
  clip.samples.resize(first + (whole_chunks * usual));

  EncodedSpeech speech{
      .silence = message_of(std::vector<std::int16_t>(usual)),
      .last_of_speech = last_sample / usual,
      .first_length = audio::duration_of(static_cast<std::int64_t>(first), format.rate),
      .usual_length = audio::duration_of(static_cast<std::int64_t>(usual), format.rate)};
  const std::span<const std::int16_t> samples(clip.samples);
  speech.messages.push_back(message_of(samples.first(first)));
  for (std::size_t at = first; at < samples.size(); at += usual)
    speech.messages.push_back(message_of(samples.subspan(at, usual)));
  return speech;
}

std::int64_t count_pauses(const audio::Clip& clip, Duration least) {
  constexpr int quiet_level = 1'000;  // -30 dBFS: a detector takes breath and hum for silence too
  const std::int64_t least_samples = clip.rate * least / 1s;
  std::int64_t pauses = 0;
  std::optional<std::int64_t> quiet;  // since the last loud sample
  for (const int sample : std::span(clip.samples).first(clip.speech_end)) {
    if (std::abs(sample) > quiet_level) {
      pauses += quiet >= least_samples ? 1 : 0;
      quiet = 0;
    } else if (quiet) {
      ++*quiet;
    }
  }
  return pauses;
}

std::shared_ptr<const EncodedSpeech> SpeechCache::get(const Clip& clip, Api api,
                                                      realtime::SoundFormat format) {
  const std::scoped_lock lock(mutex_);
  last_format_ = format;
  Entry& entry = entries_[clip];
  if (!entry.speech || entry.format != format)
    entry = {format, std::make_shared<EncodedSpeech>(encode_speech(*clip, api, format))};
  return entry.speech;
}

void SpeechCache::prepare(const Clip& clip, Api api) {
  std::unique_lock lock(mutex_);
  const realtime::SoundFormat format = last_format_.value_or(realtime::protocol_of(api).input);
  lock.unlock();
  get(clip, api, format);
}

const std::string& Microphone::next_message() const {
  return next_ < speech_->messages.size() ? speech_->messages[next_] : speech_->silence;
}

void Microphone::sent(Instant at, Instant by) {
  if (next_++ >= speech_->last_of_speech) sent_.push_back({at, by});
}

Microphone::Lag Microphone::lag(Instant told_at, std::optional<Duration> heard) const {
  const Duration step = speech_->usual_length;
  auto end = std::ranges::lower_bound(sent_, told_at, {}, &Sent::at) - sent_.begin();
  std::ptrdiff_t begin = 0;
  if (heard) {
    // The place is in whole milliseconds, and a detector's own frames may reach one chunk further.
    const std::ptrdiff_t deciding = (*heard - speech_length() - 1ms + step) / step;
    if (deciding >= 0 && deciding < end) {
      begin = deciding;
      end = std::min(end, deciding + 2);
    }
  }
  if (begin == end) return {};
  Duration least = Duration::max();
  Duration most{};
  for (std::ptrdiff_t i = begin; i < end; ++i) {
    const Instant due = speech_ends_at() + (step * i);
    least = std::min(least, sent_[i].at - due);
    most = std::max(most, sent_[i].by - due);
  }
  return {.certain = least, .doubt = most - least};
}

}  // namespace tokenpace::llm
