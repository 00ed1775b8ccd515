#pragma once
// The text that the simulator makes up.

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenpace::sim {

// One token of an endless text. Each sentence's last token is its full stop, so the simulator's
// tokenizer counts as many tokens as were sent. None needs escaping in JSON.
std::string_view token_text(std::int64_t token, std::int64_t sentence_tokens);

// Its first tokens, with no space before them.
std::string made_up_text(std::int64_t tokens, std::int64_t sentence_tokens);

// What it hears in speech of that length: three tokens a second.
constexpr std::int64_t transcript_tokens(std::int64_t ms) { return ((3 * ms) + 999) / 1'000; }

}  // namespace tokenpace::sim
