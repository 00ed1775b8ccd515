#pragma once

// Splits text into words, stems them and drops stop words. The stop words are English, so every
// word of another language is kept.

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace tokenpace::inline base {

// Words and numbers ("can't", "1,000.50", "user_id"), and each other mark on its own.
std::vector<std::string_view> words_of(std::string_view text);

constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_word_byte(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

// `list` has a space before and after each of its words.
bool is_listed(std::string_view word, std::string_view list);

// In any case, as for the name of a header.
template <class Names = std::initializer_list<std::string_view>>
bool is_among(std::string_view name, const Names& names) {
  return std::ranges::any_of(
      names, [&](std::string_view known) { return equals_ignoring_case(name, known); });
}

// These take a word in lower case.
bool is_filler(std::string_view word);  // "the", "please", or a mark
std::string stem_of(std::string_view word);

// The stems of all but the fillers, in order.
std::vector<std::string> terms_of(std::string_view text);

}  // namespace tokenpace::inline base
