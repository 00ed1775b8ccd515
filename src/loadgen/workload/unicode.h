#pragma once
// Normalises text, so that spellings that a reader takes for the same are equal. Each function does
// what the one above it does, and more. Text that is not UTF-8 is left as it is.

#include <cstddef>
#include <string>
#include <string_view>

namespace tokenpace::loadgen {

// With accents composed (NFC).
std::string composed(std::string_view text);
// With typographic and full-width spaces, signs, quotes and digits as a keyboard has them.
std::string typed(std::string_view text);
// With case folded.
std::string folded(std::string_view text);
// With single spaces, and without the quotes, emphasis and full stop that models put round it.
std::string bare(std::string_view text);

// Has it only ASCII punctuation and spaces?
bool only_signs(std::string_view text);

// Is this part of the text whole words? "no" is not in "not", "4" in "42", "4.5" or "-4", nor "c"
// in "c++".
bool is_whole(std::string_view text, std::size_t begin, std::size_t end);

}  // namespace tokenpace::loadgen
