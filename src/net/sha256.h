#pragma once

#include <string>
#include <string_view>

namespace tokenpace::net {

// 32 bytes, for keys that a client must not be able to make collide.
std::string sha256(std::string_view text);

}  // namespace tokenpace::net
