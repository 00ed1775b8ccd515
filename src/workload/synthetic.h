#pragma once
#include <cstdint>
#include <string>

namespace tokenpace {

struct PromptShape {
  std::int64_t filler_words = 0;  // common words, one token each in the usual vocabularies
  std::int64_t answer_words = 0;  // the length to ask for; with 0, the prompt asks nothing
};

// A prompt that opens with 16 digits drawn from `salt`, so that prompts with different salts share
// no prefix for a server to have cached. Digits cost the same number of tokens every time.
std::string synthetic_prompt(const PromptShape& shape, std::uint64_t salt);

}  // namespace tokenpace
