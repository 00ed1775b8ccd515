#include "audio/playback.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "audio/clip.h"

namespace tokenpace::audio {

static_assert(std::endian::native == std::endian::little);

void Playback::add(std::span<const std::int16_t> samples, int rate, const Arrival& arrival,
                   bool more_follows) {
  if (samples.empty()) return;
  if (first_sound()) {
    add_length(std::ssize(samples), rate, arrival);
    return;
  }
  if (!detector_) detector_.emplace(rate);
  const Instant earliest = more_follows || !arrival.stamped ? arrival.earliest : arrival.at;
  const Instant begins_at = std::max(ends_at_, arrival.at);
  const Instant begins_at_earliest = std::max(ends_at_earliest_, earliest);
  const std::int64_t first = count_;
  const Duration before = length_;
  detector_->add(samples);
  add_length(std::ssize(samples), rate, arrival);
  ends_at_earliest_ = begins_at_earliest + (length_ - before);

  const auto candidate = detector_->candidate();
  if (candidate && *candidate < first) return;
  stall_ = {};
  if (!candidate) return;
  const Duration into = duration_of(*candidate - first, rate);
  candidate_at_ = begins_at + into;
  slack_ = begins_at - begins_at_earliest;
  leading_silence_ = before + into;
}

void Playback::add_bytes(std::string_view bytes, int rate, const Arrival& arrival,
                         bool more_follows) {
  if (bytes.empty()) return;
  const std::size_t size = bytes.size() + (half_sample_ ? 1 : 0);
  if (first_sound()) {
    add_length(static_cast<std::int64_t>(size / 2), rate, arrival);
  } else if (size > 1) {
    std::string whole = half_sample_ ? std::string(1, *half_sample_) : std::string();
    whole += bytes;
    std::vector<std::int16_t> samples(size / 2);
    std::memcpy(samples.data(), whole.data(), samples.size() * 2);
    add(samples, rate, arrival, more_follows);
  }
  half_sample_ = size % 2 == 1 ? std::optional(bytes.back()) : std::nullopt;
}

void Playback::add_length(std::int64_t samples, int rate, const Arrival& arrival) {
  if (samples == 0) return;
  if (count_ > 0) stall_ += std::max(arrival.at - ends_at_, Duration{});
  const Duration length = duration_of(samples, rate);
  ends_at_ = std::max(ends_at_, arrival.at) + length;
  length_ += length;
  count_ += samples;
}

std::optional<Instant> Playback::first_sound() const {
  return detector_ && detector_->onset() ? std::optional(candidate_at_) : std::nullopt;
}

}  // namespace tokenpace::audio
