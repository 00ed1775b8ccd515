#pragma once
// The simulator's use of libsndfile: the length of an upload, and compression of its speech.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::sim {

// Nothing where it is no audio file.
std::optional<Duration> audio_length(std::string_view file);

// Compresses speech as it is made, so that a long reply does not hold up the others.
class Compressor {
 public:
  explicit Compressor(std::string_view format);  // mp3, opus or flac
  ~Compressor();

  // Whether this machine's libsndfile writes that format.
  static bool writes(std::string_view format);

  // Each returns the bytes that are ready.
  std::string add(std::string_view pcm);
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::sim
