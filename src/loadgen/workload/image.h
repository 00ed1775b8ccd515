#pragma once
// Synthetic images for prompts.

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenpace::loadgen {

struct ImageSize {
  std::int64_t width = 512, height = 512;

  [[nodiscard]] std::string text() const;  // "512x512"
  // Before a server has counted one.
  [[nodiscard]] std::int64_t likely_tokens() const;
  [[nodiscard]] std::int64_t most_tokens() const;
};

ImageSize parse_image_size(std::string_view text);  // Throws Error.

// A PNG file of coloured squares. Two seeds give images that share almost no pixel, so no cache of
// either a whole image or its tiles has seen a new one.
std::string png_file(ImageSize size, std::uint64_t seed);

}  // namespace tokenpace::loadgen
