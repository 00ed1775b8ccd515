#include "base/hash.h"

#include <xxhash.h>

namespace tokenpace::inline base {

std::uint64_t hash_of(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace tokenpace::inline base
