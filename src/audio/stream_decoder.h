#pragma once
// Turns the bytes of spoken audio, as a server streams them, into samples.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/headers.h"

namespace tokenpace::audio {

// Reads WAV, whatever its lengths say and even if each sentence is a file of its own, or raw
// 16-bit samples. libsndfile cannot, since it needs the whole file or a read that blocks.
class StreamDecoder {
 public:
  // `raw_rate` is that of samples with no header, unless the reply's headers give theirs.
  StreamDecoder(const Headers& headers, std::optional<int> raw_rate);

  struct Samples {
    std::string_view bytes;  // 16-bit, little-endian and of one channel; they may split a sample
    int rate = 0;
  };
  // Consumes input up to the next samples, whose bytes last until the next call. Nothing once the
  // input is used up, or there is a problem.
  std::optional<Samples> next(std::string_view& input);

  // What the audio is, where it cannot be read: "mp3", "raw samples of an unknown rate".
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // The first bytes of such audio, which it has consumed.
  [[nodiscard]] std::string_view unread() const { return pending_; }

  // Of a whole file, from its header. Nothing unless it is WAV that can be read.
  static std::optional<Duration> length_of_wav(std::string_view file);

  static constexpr std::string_view unknown_rate = "raw samples of an unknown rate";

 private:
  enum class State : std::uint8_t { signature, chunk, format, skip, samples };

  bool gather(std::string_view& input, std::size_t size);
  void read_signature();
  void read_chunk();
  void read_format();
  void go_on_without_end();
  std::string_view as_mono(std::string_view bytes);

  State state_ = State::signature;
  std::string held_, pending_, frames_, mono_, problem_;
  std::string_view labelled_;  // the compressed format that the headers named
  std::uint64_t left_ = 0;     // of the chunk
  std::optional<int> rate_;
  std::size_t channels_ = 1, sample_bytes_ = 2;
  bool floats_ = false, has_format_ = false, after_samples_ = false;
};

}  // namespace tokenpace::audio
