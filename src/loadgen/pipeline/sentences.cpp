#include "loadgen/pipeline/sentences.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/text.h"

namespace tokenpace::pipeline {
namespace {

using Marks = std::span<const std::string_view>;

// No space follows these, and none is ever part of a number or an abbreviation.
constexpr auto whole_stops = std::to_array<std::string_view>({"。", "！", "？", "।", "؟"});
constexpr auto spaced_stops = std::to_array<std::string_view>({".", "!", "?", "…"});
constexpr auto closers =
    std::to_array<std::string_view>({"\"", "'", ")", "]", "*", "_", "`", "”", "’", "»"});
constexpr auto late_closers = std::to_array<std::string_view>({"」", "』", "）", "”", "！", "？"});
constexpr auto pauses = std::to_array<std::string_view>({", ", "; ", ": ", "，", "、", "；"});

// The size of the mark that the text ends in, or zero.
std::size_t last_mark(std::string_view text, Marks marks) {
  const auto found = std::ranges::find_if(marks, [&](auto mark) { return text.ends_with(mark); });
  return found == marks.end() ? 0 : found->size();
}

bool is_abbreviation(std::string_view word) {
  while (!word.empty() && contains("(\"'*_", word.substr(0, 1))) word.remove_prefix(1);
  if (word.size() == 1) return word[0] >= 'A' && word[0] <= 'Z' && word != "I";
  const std::size_t size = word.size();
  if (size > 2 && is_letter(word[size - 1]) && word[size - 2] == '.') return true;  // e.g., U.S.
  return is_one_of(lower(word), {"mr", "mrs", "ms", "dr", "prof", "st", "mt", "sr", "jr", "vs",
                                 "cf", "fig", "approx", "inc", "ltd", "dept", "ph.d"});
}

// Asked once a space has followed the text, which tells its stop from a decimal point.
bool ends_a_sentence(std::string_view text) {
  const std::size_t whole = text.size();
  while (const std::size_t size = last_mark(text, closers)) text.remove_suffix(size);
  if (last_mark(text, spaced_stops) == 0) return false;
  if (text.back() != '.' || text.size() < whole) return true;
  text = trim(text.substr(0, text.size() - 1));
  const bool numbers_an_item = text.find_first_not_of("0123456789*# ") == std::string_view::npos;
  return !numbers_an_item && !is_abbreviation(text.substr(text.rfind(' ') + 1));
}

std::size_t best_cut(std::string_view text) {
  for (std::size_t size = text.size(); size > text.size() / 2; --size) {
    if (last_mark(text.substr(0, size), pauses) > 0) return size;
  }
  if (const std::size_t space = text.rfind(' '); space != std::string_view::npos) return space + 1;
  std::size_t size = text.size() - 1;
  while (size > text.size() - 4 && (text[size] & 0xC0) == 0x80) --size;
  return size;
}

bool has_a_word(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &point);
    const utf8proc_category_t kind = size > 0 ? utf8proc_category(point) : UTF8PROC_CATEGORY_CN;
    if ((kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LO) ||
        kind == UTF8PROC_CATEGORY_ND)
      return true;
    text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return false;
}

std::string_view without_leading_marks(std::string_view text) {
  while (true) {
    text = trim(text);
    const auto closer =
        std::ranges::find_if(late_closers, [&](auto mark) { return text.starts_with(mark); });
    std::size_t size = closer == late_closers.end() ? 0 : closer->size();
    for (const std::string_view mark : {"##", "# ", "> ", "- ", "+ ", "* "}) {
      if (text.starts_with(mark)) size = 1;
    }
    if (size == 0) return text;
    text.remove_prefix(size);
  }
}

// A voice would read out the marks of Markdown, and a link's address.
std::string plain_text(std::string_view text) {
  text = without_leading_marks(text);
  if (text.starts_with("```")) return {};
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char before = i > 0 ? text[i - 1] : '\0';
    const char after = i + 1 < text.size() ? text[i + 1] : '\0';
    const std::size_t link_end =
        c == ']' && after == '(' ? text.find(')', i) : std::string_view::npos;
    const bool spaced = before == ' ' && after == ' ';
    const bool in_a_word = is_letter(before) && is_letter(after);
    if (link_end != std::string_view::npos) {
      if (const std::size_t open = plain.rfind('['); open != std::string::npos)
        plain.erase(open, 1);
      i = link_end;
    } else if (c != '`' && (c != '*' || spaced) && (c != '_' || in_a_word)) {
      plain += c == '|' ? ' ' : c;
    }
  }
  return std::string(trim(plain));
}

}  // namespace

void SentenceSplitter::add(std::string_view text) {
  for (const char c : text) push(c);
}

void SentenceSplitter::push(char c) {
  if (c == '\n' || (is_space(c) && ends_a_sentence(pending_))) {
    finish();
    return;
  }
  if (pending_.empty() && is_space(c)) return;
  pending_ += is_space(c) ? ' ' : c;
  if (last_mark(pending_, whole_stops) > 0) finish();
  if (pending_.size() >= longest_sentence) cut(best_cut(pending_));
}

void SentenceSplitter::finish() { cut(pending_.size()); }

void SentenceSplitter::cut(std::size_t size) {
  std::string sentence = plain_text(std::string_view(pending_).substr(0, size));
  pending_.erase(0, size);
  if (has_a_word(sentence)) ready_.push_back(std::move(sentence));
}

std::string SentenceSplitter::take(std::size_t join_up_to) {
  std::string text = std::move(ready_.front());
  ready_.pop_front();
  for (; !empty() && text.size() + ready_.front().size() < join_up_to; ready_.pop_front())
    text.append(" ").append(ready_.front());
  return text;
}

}  // namespace tokenpace::pipeline
