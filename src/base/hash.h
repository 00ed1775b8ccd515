#pragma once

// A fast, non-cryptographic hash of text.

#include <cstdint>
#include <string_view>

namespace tokenpace::inline base {

// Not safe against deliberate collisions. To chain hashes, pass one as the seed of the next.
std::uint64_t hash_of(std::string_view text, std::uint64_t seed = 0);

}  // namespace tokenpace::inline base
