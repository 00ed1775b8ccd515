#include "base/words.h"

#include <unordered_set>

#include "base/text.h"

namespace tokenpace::inline base {
namespace {

bool joins(std::string_view text, std::size_t at) {
  if (at + 1 >= text.size() || !is_word_byte(text[at + 1])) return false;
  if (text[at] == '\'') return true;
  return contains(".,:", text.substr(at, 1)) && is_digit(text[at - 1]) && is_digit(text[at + 1]);
}

}  // namespace

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  words.reserve(text.size() / 4);
  for (std::size_t from = 0, to = 0; from < text.size(); from = to) {
    to = from + 1;
    if (is_space(text[from])) continue;
    while (is_word_byte(text[from]) && to < text.size() &&
           (is_word_byte(text[to]) || joins(text, to)))
      ++to;
    words.push_back(text.substr(from, to - from));
  }
  return words;
}

bool is_listed(std::string_view word, std::string_view list) {
  for (std::size_t at = 0; (at = list.find(word, at + 1)) < list.size() - word.size();) {
    if (list[at - 1] == ' ' && list[at + word.size()] == ' ') return true;
  }
  return false;
}

bool is_filler(std::string_view word) {
  static const std::vector<std::string_view> listed = split(
      "a about am an and any are as at be been being but by can could did do does for from had has "
      "have hello help hey hi how i i'd i'll i'm i've if im in is it it's its just kindly know let "
      "like me my need of on or please possible s so some tell thank thanks that the there these "
      "this those to us want was way we were what what's whats which will with would you your",
      ' ');
  static const std::unordered_set<std::string_view> fillers(listed.begin(), listed.end());
  return word.empty() || !is_word_byte(word[0]) || fillers.contains(word);
}

// Only inflections are removed. Snowball's stemmer also takes "international" for "internal", and
// the semantic cache would then answer a question about one with the answer for the other.
std::string stem_of(std::string_view word) {
  constexpr std::size_t shortest = 3;
  const auto drop = [&](std::string_view ending) {
    const bool has = word.size() >= shortest + ending.size() && word.ends_with(ending);
    if (has) word.remove_suffix(ending.size());
    return has;
  };
  drop("'s");
  if (!word.ends_with("ss")) drop("s");
  if (!drop("ing") && !drop("ed")) drop("e");
  if (word.size() > shortest && word.back() == word[word.size() - 2] && !is_digit(word.back()))
    word.remove_suffix(1);
  std::string stem(word);
  if (stem.size() > shortest && stem.back() == 'y') stem.back() = 'i';
  return stem;
}

std::vector<std::string> terms_of(std::string_view text) {
  const std::string lowered = lower(text);
  std::vector<std::string> terms;
  for (const std::string_view word : words_of(lowered)) {
    if (!is_filler(word)) terms.push_back(stem_of(word));
  }
  return terms;
}

}  // namespace tokenpace::inline base
