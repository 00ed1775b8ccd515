#include "sim/words.h"

#include <array>

namespace tokenpace::sim {

std::string_view token_text(std::int64_t token, std::int64_t sentence_tokens) {
  // One word is not ASCII, so that a split stream also splits a character.
  static constexpr std::array<std::string_view, 8> words{" the", " naïve", " model", " made",
                                                         " up",  " these", " few",   " words"};
  const std::int64_t place = token % sentence_tokens;
  if (place + 1 == sentence_tokens) return ".";
  return place == 0 ? " The" : words.at(place % words.size());
}

std::string made_up_text(std::int64_t tokens, std::int64_t sentence_tokens) {
  std::string text;
  for (std::int64_t token = 0; token < tokens; ++token) text += token_text(token, sentence_tokens);
  return text.erase(0, 1);
}

}  // namespace tokenpace::sim
