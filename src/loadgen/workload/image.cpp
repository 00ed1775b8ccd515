#include "loadgen/workload/image.h"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::loadgen {

std::string ImageSize::text() const { return fmt::format("{}x{}", width, height); }

std::int64_t ImageSize::likely_tokens() const {
  constexpr std::int64_t usual_patch = 28;
  return std::max<std::int64_t>(width * height / (usual_patch * usual_patch), 1);
}

// OpenAI's smallest models count the most for a small image, and patches of 14 for a large one.
std::int64_t ImageSize::most_tokens() const {
  constexpr std::int64_t tile = 512, most_tiles = 8, base_tokens = 2'833, tile_tokens = 5'667;
  const std::int64_t tiles = ((width + tile - 1) / tile) * ((height + tile - 1) / tile);
  return std::max(4 * likely_tokens(), base_tokens + (tile_tokens * std::min(tiles, most_tiles)));
}

ImageSize parse_image_size(std::string_view text) {
  constexpr std::int64_t shortest_side = 16, longest_side = 4'096;
  const std::string plain = replaced(lower(text), "×", "x");
  const auto sides = split(plain, 'x');
  const ImageSize size{parse_as<std::int64_t>(sides.front()).value_or(0),
                       parse_as<std::int64_t>(sides.back()).value_or(0)};
  if (sides.size() <= 2 && std::min(size.width, size.height) >= shortest_side &&
      std::max(size.width, size.height) <= longest_side)
    return size;
  throw Error(fmt::format("--image-size cannot be \"{}\".", printable(text)),
              "Give a width and a height from 16 to 4096 pixels, such as 1024x768.");
}

std::string png_file(ImageSize size, std::uint64_t seed) {
  constexpr std::size_t square = 8, colours = 256;
  const auto width = static_cast<std::size_t>(size.width);
  const auto height = static_cast<std::size_t>(size.height);
  Random random(seed);
  const auto any_byte = [&random] { return static_cast<png_byte>(random.next()); };
  // With a palette there is a third as much to compress, which lets one thread feed a high rate.
  std::array<png_byte, 3 * colours> palette{};
  std::ranges::generate(palette, any_byte);
  std::vector<png_byte> pixels(width * height);
  for (std::size_t y = 0; y < height; ++y) {
    png_byte* row = &pixels[y * width];
    if (y % square != 0) {
      std::copy_n(row - width, width, row);
      continue;
    }
    for (std::size_t x = 0; x < width; x += square)
      std::fill_n(row + x, std::min(square, width - x), any_byte());
  }
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = PNG_FORMAT_RGB_COLORMAP,
                  .flags = PNG_IMAGE_FLAG_FAST,
                  .colormap_entries = colours};
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(bytes, '\0');
  if (png_image_write_to_memory(&image, file.data(), &bytes, 0, pixels.data(), 0, palette.data()) ==
      0)
    throw std::bad_alloc();
  return file.substr(0, bytes);
}

}  // namespace tokenpace::loadgen
