#pragma once

// Edits the blocks of a prompt in place.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "llm/dialect/dialect.h"

namespace tokenpace::prompt {

using llm::Block;

struct Edit {
  JsonSpan at;
  std::string json;
};

// `text` with each edit applied. The edits must point into it, and must not overlap.
std::string edited(std::string_view text, std::vector<Edit> edits);

}  // namespace tokenpace::prompt
