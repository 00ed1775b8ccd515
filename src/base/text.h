#pragma once

// String helpers: case, splitting, redaction, typo suggestions and environment variables.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline base {

constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}
std::string_view without_full_stop(std::string_view sentence);
std::string lower(std::string_view text);
constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) return false;
  }
  return true;
}
constexpr bool begins_ignoring_case(std::string_view text, std::string_view prefix) {
  return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
constexpr bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}
std::string replaced(std::string text, std::string_view part, std::string_view with);

// The trimmed parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// One line of valid UTF-8 with no terminal control codes, cut to about `max_bytes`.
std::string printable(std::string_view text, std::size_t max_bytes = std::string_view::npos);

// In a terminal's columns: two for a CJK character, and none for a combining accent.
std::size_t display_width(std::string_view text);
// Removes a terminal's colour codes, cursor movements, titles and links.
std::string without_escapes(std::string_view text);

// Replaces each secret with "***".
std::string redact(std::string_view text, std::span<const std::string> secrets);

const std::string& nearest(std::string_view word, std::span<const std::string> known);  // not empty

// "Did you mean X? " when one of `known` is a likely typo for `word`, else nothing.
std::string suggest(std::string_view word, std::span<const std::string> known);

// Looks up an environment variable; an empty one counts as unset.
using Environment = std::function<std::optional<std::string>(const std::string&)>;
std::optional<std::string> system_environment(const std::string& name);

// The system's message for an errno value.
std::string errno_text(int code);

}  // namespace tokenpace::inline base
