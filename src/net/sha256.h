#pragma once

// SHA-256, for keys that a client must not be able to make collide.

#include <string>
#include <string_view>

namespace tokenpace::net {

// Returns 32 bytes.
std::string sha256(std::string_view text);

}  // namespace tokenpace::net
