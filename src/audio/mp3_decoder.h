#pragma once
// Reads MP3 as it streams in, frame by frame.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

struct mpg123_handle_struct;

namespace tokenpace::audio {

class Mp3Decoder {
 public:
  static constexpr std::size_t max_bytes_between_frames = std::size_t{1} << 20U;

  Mp3Decoder();

  void feed(std::string_view bytes);

  struct Frame {
    std::int64_t length = 0;  // in samples
    int rate = 0;
    std::span<const std::int16_t> samples;  // of one channel; they last until the next call
  };
  // The next whole frame that has been fed. Finding only its length costs far less than decoding
  // it, but no frame after that can be decoded.
  std::optional<Frame> next(bool decode);

  [[nodiscard]] bool failed() const { return handle_ == nullptr; }  // it is not MP3; this is final

 private:
  std::unique_ptr<mpg123_handle_struct, void (*)(mpg123_handle_struct*)> handle_;
  std::size_t since_frame_ = 0;
};

}  // namespace tokenpace::audio
