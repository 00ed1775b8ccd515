#include "sim/image.h"

#include <algorithm>
#include <optional>
#include <string>

#include "base/base64.h"

namespace tokenpace::sim {
namespace {

struct ImageSize {
  std::int64_t width, height;
};

std::int64_t big_endian(std::string_view bytes) {
  std::int64_t number = 0;
  for (const char byte : bytes) number = (number * 256) + static_cast<unsigned char>(byte);
  return number;
}

// Its size is in the first segment that begins a frame.
std::optional<ImageSize> jpeg_size(std::string_view file) {
  for (std::size_t at = 2; at + 9 <= file.size(); at += 2 + big_endian(file.substr(at + 2, 2))) {
    const std::int64_t marker = big_endian(file.substr(at, 2));
    if (marker >= 0xFFC0 && marker <= 0xFFC3)
      return ImageSize{big_endian(file.substr(at + 7, 2)), big_endian(file.substr(at + 5, 2))};
  }
  return std::nullopt;
}

std::optional<ImageSize> image_size(std::string_view base64) {
  const std::string head = from_base64(base64.substr(0, 32)).value_or("");
  if (head.size() < 24) return std::nullopt;
  if (head.starts_with("\x89PNG"))
    return ImageSize{big_endian(head.substr(16, 4)), big_endian(head.substr(20, 4))};
  if (head.starts_with("GIF8")) {
    return ImageSize{big_endian(std::string{head[7], head[6]}),
                     big_endian(std::string{head[9], head[8]})};
  }
  return head.starts_with("\xFF\xD8") ? jpeg_size(from_base64(base64).value_or("")) : std::nullopt;
}

}  // namespace

std::int64_t image_tokens(std::string_view image) {
  constexpr std::int64_t patch = 28, of_unknown_size = 85, longest_side = 8'192;
  if (image.starts_with("data:")) image.remove_prefix(image.find(',') + 1);
  const auto size = image_size(image);
  if (!size) return of_unknown_size;
  const auto patches = [&](std::int64_t side) {
    return (std::min(side, longest_side) + patch - 1) / patch;
  };
  return patches(size->width) * patches(size->height);
}

}  // namespace tokenpace::sim
