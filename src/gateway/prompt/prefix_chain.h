#pragma once

// Hashes a prompt's prefixes, for affinity routing and prompt caching.

#include <vector>

#include "gateway/prompt/prompt_view.h"
#include "gateway/routing/prefix_index.h"

namespace tokenpace::prompt {

struct PrefixChain {
  static constexpr double fewest_tokens = 64;  // a shorter prefix is not worth routing by

  // At the end of each block and about every kilobyte, further apart as the prompt goes on.
  std::vector<routing::PrefixMark> marks;
  std::vector<const Block*> ends;  // the block that each mark ends; null inside one
};

PrefixChain chain_of(std::span<const Block> blocks, std::uint64_t seed);

}  // namespace tokenpace::prompt
