#include "loadgen/workload/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

// NFKC would do this, but would also turn 10² into 102.
utf8proc_int32_t keyboard_form(utf8proc_int32_t point, void* /*data*/) {
  const auto c = static_cast<char32_t>(point);
  // A full-width comma separates the items of a list, and is never a decimal comma.
  if (c >= 0xFF01 && c <= 0xFF5E && c != U'，') return point - 0xFF01 + '!';
  if (c == U'\u2212' || c == U'\u2010' || c == U'\u2011') return '-';
  if (c == U'\u2018' || c == U'\u2019') return '\'';
  if (c == U'\u201C' || c == U'\u201D') return '"';
  if (c == U'。') return '.';
  return utf8proc_category(point) == UTF8PROC_CATEGORY_ZS ? ' ' : point;
}

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string mapped(std::string_view text, unsigned options, utf8proc_custom_func replace) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size = utf8proc_map_custom(
      bytes_of(text), std::ssize(text), &result,
      static_cast<utf8proc_option_t>(options | UTF8PROC_COMPOSE | UTF8PROC_STABLE), replace,
      nullptr);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owned(result, std::free);
  return size < 0 ? std::string(text) : std::string(result, result + size);
}

// Only in the scripts that put a space between all words: elsewhere any character may end one.
bool starts_with_word_character(std::string_view text) {
  utf8proc_int32_t c = 0;
  if (utf8proc_iterate(bytes_of(text), std::ssize(text), &c) <= 0) return false;
  const bool spaced =
      c < 0x0590 || (c >= 0x1E00 && c < 0x2000);  // Latin, Greek, Cyrillic, Armenian
  const utf8proc_category_t kind = utf8proc_category(c);
  return spaced && kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_ND;
}

bool ends_with_word_character(std::string_view text) {
  std::size_t at = std::max<std::size_t>(text.size(), 1) - 1;
  while (at > 0 && (text[at] & 0xC0) == 0x80) --at;
  return starts_with_word_character(text.substr(at));
}

}  // namespace

std::string composed(std::string_view text) { return mapped(text, 0, nullptr); }

std::string typed(std::string_view text) { return mapped(text, UTF8PROC_IGNORE, keyboard_form); }

std::string folded(std::string_view text) {
  return mapped(text, UTF8PROC_IGNORE | UTF8PROC_CASEFOLD, keyboard_form);
}

std::string bare(std::string_view text) {
  constexpr std::string_view dressing = " \t\n\v\f\r\"'`*_";
  std::string inner = folded(text);
  inner.erase(0, inner.find_first_not_of(dressing));
  inner.erase(inner.find_last_not_of(std::string(dressing) + ".!") + 1);
  std::string out;
  for (const char c : inner) {
    if (!is_space(c) || !out.ends_with(' ')) out += is_space(c) ? ' ' : c;
  }
  return out;
}

bool only_signs(std::string_view text) {
  return std::ranges::all_of(text,
                             [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
}

bool is_whole(std::string_view text, std::size_t begin, std::size_t end) {
  const auto at = [&](std::size_t place) { return place < text.size() ? text[place] : ' '; };
  const auto joins_digits = [&](std::size_t place) {
    return (at(place) == '.' || at(place) == ',') && is_digit(at(place - 1)) &&
           is_digit(at(place + 1));
  };
  const bool starts_within =
      starts_with_word_character(text.substr(begin)) &&
      (ends_with_word_character(text.substr(0, begin)) || joins_digits(begin - 1) ||
       (is_digit(at(begin)) && at(begin - 1) == '-'));
  const bool ends_within = ends_with_word_character(text.substr(0, end)) &&
                           (starts_with_word_character(text.substr(end)) || joins_digits(end) ||
                            at(end) == '+' || at(end) == '#');
  return !starts_within && !ends_within;
}

}  // namespace tokenpace::loadgen
