#include "gateway/prompt/prefix_chain.h"

#include <algorithm>

#include "base/hash.h"
#include "model/sizes.h"

namespace tokenpace::prompt {

PrefixChain chain_of(std::span<const Block> blocks, std::uint64_t seed) {
  constexpr std::size_t least_step = 1'024, steps_to_double = 32, most_block_ends = 1'000;
  PrefixChain chain;
  std::uint64_t hash = seed;
  std::size_t bytes = 0;
  std::size_t marked = 0;
  for (const Block& block : blocks) {
    hash += static_cast<std::uint64_t>(block.role);
    for (std::string_view rest = block.value.raw(); !rest.empty();) {
      const std::size_t step = std::max(least_step, bytes / steps_to_double);
      const bool is_media = block.kind == Block::Kind::other;
      const std::string_view piece = is_media ? rest : rest.substr(0, step);
      rest.remove_prefix(piece.size());
      hash = hash_of(piece, hash);
      bytes += is_media ? std::min<std::size_t>(piece.size(), bytes_of_a_picture) : piece.size();
      const auto tokens = static_cast<double>(tokens_in(static_cast<std::int64_t>(bytes)));
      if (tokens < PrefixChain::fewest_tokens ||
          (chain.marks.size() >= most_block_ends && bytes - marked < step))
        continue;
      marked = bytes;
      chain.marks.push_back({hash, tokens});
      chain.ends.push_back(rest.empty() ? &block : nullptr);
    }
  }
  return chain;
}

}  // namespace tokenpace::prompt
