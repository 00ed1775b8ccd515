#include "audio/mp3_decoder.h"

#include <mpg123.h>

namespace tokenpace::audio {

Mp3Decoder::Mp3Decoder() : handle_(mpg123_new(nullptr, nullptr), mpg123_delete) {
  constexpr long flags = MPG123_QUIET | MPG123_MONO_MIX | MPG123_SKIP_ID3V2, every_rate = 0;
  mpg123_handle* handle = handle_.get();
  if (mpg123_param(handle, MPG123_ADD_FLAGS, flags, 0) != MPG123_OK ||
      mpg123_format_none(handle) != MPG123_OK ||
      mpg123_format2(handle, every_rate, MPG123_MONO, MPG123_ENC_SIGNED_16) != MPG123_OK ||
      mpg123_open_feed(handle) != MPG123_OK)
    handle_.reset();
}

void Mp3Decoder::feed(std::string_view bytes) {
  if (failed() || bytes.empty()) return;
  // The library holds all of a tag, whatever size that claims, before it skips it.
  if (since_frame_ > max_bytes_between_frames ||
      mpg123_feed(handle_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                  bytes.size()) != MPG123_OK)
    handle_.reset();
  since_frame_ += bytes.size();
}

std::optional<Mp3Decoder::Frame> Mp3Decoder::next(bool decode) {
  if (failed()) return std::nullopt;
  mpg123_handle* handle = handle_.get();
  const int found = mpg123_framebyframe_next(handle);
  if (found == MPG123_NEED_MORE || found == MPG123_DONE) return std::nullopt;
  mpg123_frameinfo info{};
  unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if ((found != MPG123_OK && found != MPG123_NEW_FORMAT) ||
      mpg123_info(handle, &info) != MPG123_OK ||
      (decode && mpg123_framebyframe_decode(handle, nullptr, &bytes, &size) != MPG123_OK)) {
    handle_.reset();
    return std::nullopt;
  }
  since_frame_ = 0;
  const std::span samples(reinterpret_cast<const std::int16_t*>(bytes), size / 2);
  return Frame{decode ? std::ssize(samples) : mpg123_spf(handle), static_cast<int>(info.rate),
               samples};
}

}  // namespace tokenpace::audio
