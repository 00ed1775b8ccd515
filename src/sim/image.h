#pragma once
// What an image in a prompt costs the simulated model.

#include <cstdint>
#include <string_view>

namespace tokenpace::sim {

// One token for each square of 28 pixels. `image` is a URL or base64. An image whose size cannot be
// read, because it is elsewhere or is no PNG, JPEG or GIF, has a fixed count.
std::int64_t image_tokens(std::string_view image);

}  // namespace tokenpace::sim
