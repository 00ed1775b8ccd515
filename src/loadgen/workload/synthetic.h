#pragma once
// Synthetic prompts. Their words are common ones, a token each in the usual vocabularies.

#include <cstdint>
#include <span>
#include <string>

namespace tokenpace::loadgen {

// 16 digits, which cost the same number of tokens whatever they are. Prompts that open with
// different salts share no prefix for a server to have cached.
std::string salt_text(std::uint64_t salt);

// Words `from` up to `to` of an endless text. The seed changes only their order, and only within
// groups of 16, so every text of one length has the same count under any tokenizer.
void append_words(std::string& out, std::int64_t from, std::int64_t to, std::uint64_t seed);

// A salt and `words` words. Block N of `block_words` comes from seed N, or from `rest` past the
// last, so two texts agree for as long as their seeds do. The blocks count from `lead_words` before
// the first word, which is where a server's count begins.
std::string filler_text(std::int64_t words, std::span<const std::uint64_t> seeds,
                        double block_words, std::uint64_t rest, double lead_words = 0);

// What ends a prompt, so that the model has something to say for long enough.
std::string story_request(std::int64_t answer_words);

}  // namespace tokenpace::loadgen
