#include "audio/stream_decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "audio/clip.h"
#include "audio/format.h"
#include "base/units.h"

namespace tokenpace::audio {
namespace {

constexpr std::size_t chunk_head_bytes = 8, shortest_format = 16, longest_format = 256;
constexpr std::uint64_t without_end = UINT64_MAX;

std::uint32_t number_in(std::string_view bytes, std::size_t at, std::size_t size) {
  std::uint32_t number = 0;
  for (std::size_t i = size; i-- > 0;)
    number = (number << 8U) | static_cast<unsigned char>(bytes[at + i]);
  return number;
}

std::optional<int> usable_rate(std::optional<std::int64_t> rate) {
  if (!rate || *rate < 4'000 || *rate > 384'000) return std::nullopt;
  return static_cast<int>(*rate);
}

std::optional<int> rate_in(const Headers& headers) {
  for (const std::string_view parameter : split(find_header(headers, "content-type"), ';')) {
    if (begins_ignoring_case(parameter, "rate="))
      return usable_rate(parse_as<std::int64_t>(parameter.substr(parameter.find('=') + 1)));
  }
  return usable_rate(parse_as<std::int64_t>(find_header(headers, "x-sample-rate")));
}

}  // namespace

StreamDecoder::StreamDecoder(const Headers& headers, std::optional<int> raw_rate)
    : labelled_(compressed_media_type(find_header(headers, "content-type"))),
      rate_(rate_in(headers)) {
  if (!rate_) rate_ = raw_rate;
}

bool StreamDecoder::gather(std::string_view& input, std::size_t size) {
  const std::string_view more = input.substr(0, size - held_.size());
  held_ += more;
  input.remove_prefix(more.size());
  return held_.size() == size;
}

void StreamDecoder::go_on_without_end() {
  pending_ = std::exchange(held_, {});
  left_ = without_end;
  state_ = State::samples;
}

void StreamDecoder::read_signature() {
  if (held_.starts_with("RIFF") || held_.starts_with("RF64")) {
    held_.clear();
    has_format_ = after_samples_ = false;
    state_ = State::chunk;
    return;
  }
  problem_ = compressed_format(held_);
  if (problem_.empty()) problem_ = labelled_;
  const bool is_text = std::ranges::all_of(held_, [](char c) { return c >= ' ' && c <= '~'; });
  if (problem_.empty() && is_text) problem_ = "text";
  if (problem_.empty() && !rate_) problem_ = unknown_rate;
  go_on_without_end();
}

void StreamDecoder::read_chunk() {
  const std::string_view name = std::string_view(held_).substr(0, 4);
  if (name == "RIFF") {
    state_ = State::signature;
    return;
  }
  // A server that writes the header before it has all the speech may give too short a length.
  if (after_samples_ && !is_one_of(name, {"LIST", "id3 ", "ID3 ", "cue ", "JUNK", "data"})) {
    go_on_without_end();
    return;
  }
  left_ = number_in(held_, 4, 4);
  if (name == "data") {
    if (!has_format_) problem_ = "WAV with no format";
    state_ = State::samples;
    after_samples_ = true;
  } else {
    left_ += left_ % 2;
    state_ = name == "fmt " ? State::format : State::skip;
    if (state_ == State::format && (left_ < shortest_format || left_ > longest_format))
      problem_ = "WAV with a malformed format";
  }
  held_.clear();
}

void StreamDecoder::read_format() {
  constexpr std::uint32_t integers = 1, floats = 3, extensible = 0xFFFE, most_channels = 8;
  constexpr std::size_t real_tag_at = 24;
  std::uint32_t tag = number_in(held_, 0, 2);
  if (tag == extensible && held_.size() >= real_tag_at + 2) tag = number_in(held_, real_tag_at, 2);
  channels_ = number_in(held_, 2, 2);
  rate_ = usable_rate(number_in(held_, 4, 4));
  sample_bytes_ = number_in(held_, 14, 2) / 8;
  floats_ = tag == floats;
  const bool known =
      floats_ ? sample_bytes_ == 4 : tag == integers && sample_bytes_ >= 2 && sample_bytes_ <= 4;
  if (!known) problem_ = "WAV whose samples are not 16, 24 or 32-bit PCM";
  if (!rate_ || channels_ == 0 || channels_ > most_channels)
    problem_ = "WAV with a malformed format";
  has_format_ = true;
  held_.clear();
  frames_.clear();
  state_ = State::chunk;
}

std::string_view StreamDecoder::as_mono(std::string_view bytes) {
  const std::size_t frame_bytes = channels_ * sample_bytes_;
  if (frame_bytes == 2) return bytes;
  frames_ += bytes;
  mono_.clear();
  std::size_t at = 0;
  while (at + frame_bytes <= frames_.size()) {
    long sum = 0;
    for (std::size_t channel = 0; channel < channels_; ++channel, at += sample_bytes_) {
      if (floats_) {
        const auto sample = std::bit_cast<float>(number_in(frames_, at, 4));
        sum += std::isnan(sample) ? 0 : std::lround(std::clamp(sample, -1.0F, 1.0F) * INT16_MAX);
      } else {
        sum += static_cast<std::int16_t>(number_in(frames_, at + sample_bytes_ - 2, 2));
      }
    }
    const auto mean = static_cast<std::uint16_t>(sum / static_cast<long>(channels_));
    mono_ += {static_cast<char>(mean & 0xFFU), static_cast<char>(mean >> 8U)};
  }
  frames_.erase(0, at);
  return mono_;
}

std::optional<StreamDecoder::Samples> StreamDecoder::next(std::string_view& input) {
  while (problem_.empty()) {
    if (!pending_.empty()) {
      held_ = std::exchange(pending_, {});
      return Samples{as_mono(held_), rate_.value_or(0)};
    }
    if (input.empty()) break;
    if (state_ == State::signature) {
      if (gather(input, signature_bytes)) read_signature();
    } else if (state_ == State::chunk) {
      if (gather(input, chunk_head_bytes)) read_chunk();
    } else if (state_ == State::format) {
      if (gather(input, left_)) read_format();
    } else {
      const std::string_view part = input.substr(0, left_);
      input.remove_prefix(part.size());
      left_ -= part.size();
      const bool are_samples = state_ == State::samples;
      if (left_ == 0) state_ = State::chunk;
      if (are_samples) return Samples{as_mono(part), rate_.value_or(0)};
    }
  }
  return std::nullopt;
}

std::optional<Duration> StreamDecoder::length_of_wav(std::string_view file) {
  constexpr std::size_t longest_header = 16'384;
  StreamDecoder decoder({}, std::nullopt);
  std::string_view start = file.substr(0, longest_header);
  const std::size_t after_start = file.size() - start.size();
  const std::optional<Samples> first = decoder.next(start);
  if (!first || first->bytes.empty() || !decoder.has_format_) return std::nullopt;
  const std::size_t rest =
      decoder.frames_.size() + std::min<std::size_t>(decoder.left_, after_start);
  const std::size_t frame_bytes = decoder.channels_ * decoder.sample_bytes_;
  return duration_of(
      static_cast<std::int64_t>(((first->bytes.size() * frame_bytes / 2) + rest) / frame_bytes),
      first->rate);
}

}  // namespace tokenpace::audio
