#pragma once

// Hashes a prompt for its record, as model/sharing.h describes.

#include <vector>

#include "gateway/prompt/prompt_view.h"

namespace tokenpace::prompt {

struct PromptShape {
  std::int64_t bytes = 0;
  std::vector<std::uint64_t> hashes;  // of the prefixes that are kept
};

PromptShape shape_of(std::span<const Block> blocks, std::uint64_t seed);

}  // namespace tokenpace::prompt
