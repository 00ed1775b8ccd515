#pragma once

#include <cstdint>
#include <string_view>

namespace tokenpace::inline base {

// Quick on long texts, and no defence against someone who wants a collision. Passing one hash as
// the seed of the next chains them.
std::uint64_t hash_of(std::string_view text, std::uint64_t seed = 0);

}  // namespace tokenpace::inline base
