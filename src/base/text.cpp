#include "base/text.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <numeric>
#include <system_error>
#include <utility>

namespace tokenpace::inline base {
namespace {

struct CodePoint {
  utf8proc_int32_t value = 0;
  std::size_t bytes = 0;  // 0 where the text does not start with valid UTF-8
};

CodePoint first_code_point(std::string_view text) {
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
  return bytes > 0 ? CodePoint{value, static_cast<std::size_t>(bytes)} : CodePoint{};
}

// Of a colour, a cursor's move, a title or a link at the start of `text`; 0 for any other.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1b[")) {
    const std::size_t end = text.find_first_not_of("0123456789;:?", 2);
    return end < text.size() && text[end] >= '@' && text[end] <= '~' ? end + 1 : 0;
  }
  if (!text.starts_with("\x1b]")) return 0;
  const std::size_t end = text.find_first_of("\a\x1b\n", 2);
  if (end == std::string_view::npos) return 0;
  if (text[end] == '\a') return end + 1;
  return text.substr(end).starts_with("\x1b\\") ? end + 2 : 0;
}

bool steers_terminal(utf8proc_int32_t c) {
  const bool control = c < 0x20 || (c >= 0x7F && c <= 0x9F);
  const bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return control || reorders_text;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (to_lower(c) == to_lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view without_full_stop(std::string_view sentence) {
  sentence = trim(sentence);
  if (sentence.ends_with('.')) sentence.remove_suffix(1);
  return sentence;
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), to_lower);
  return result;
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string replaced(std::string text, std::string_view part, std::string_view with) {
  boost::algorithm::replace_all(text, part, with);
  return text;
}

std::string printable(std::string_view text, std::size_t max_bytes) {
  const auto is_plain = [](char c) { return c >= ' ' && c < 0x7F; };
  if (text.size() <= max_bytes && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string result;
  while (!text.empty()) {
    if (result.size() >= max_bytes) return result + "…";
    const CodePoint next = first_code_point(text);
    if (is_space(text[0])) {
      if (text[0] == ' ' || !result.ends_with(' ')) result += ' ';
    } else if (next.bytes == 0 || steers_terminal(next.value)) {
      result += "\uFFFD";
    } else {
      result += text.substr(0, next.bytes);
    }
    text.remove_prefix(std::max<std::size_t>(next.bytes, 1));
  }
  return result;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const CodePoint next = first_code_point(text);
    width += next.bytes == 0 ? 1 : utf8proc_charwidth(next.value);
    text.remove_prefix(std::max<std::size_t>(next.bytes, 1));
  }
  return width;
}

std::string without_escapes(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; (at = text.find('\x1b')) != std::string_view::npos;) {
    const std::size_t length = escape_length(text.substr(at));
    out += text.substr(0, length == 0 ? at + 1 : at);
    text.remove_prefix(at + std::max<std::size_t>(length, 1));
  }
  return out.append(text);
}

std::string redact(std::string_view text, std::span<const std::string> secrets) {
  std::string result(text);
  for (const std::string& secret : secrets) result = replaced(std::move(result), secret, "***");
  return result;
}

const std::string& nearest(std::string_view word, std::span<const std::string> known) {
  return *std::ranges::min_element(known, {}, [&](const std::string& name) {
    return std::pair(edit_distance(word, name), !name.starts_with(word));
  });
}

std::string suggest(std::string_view word, std::span<const std::string> known) {
  if (known.empty()) return {};
  const std::string& best = nearest(word, known);
  if (edit_distance(word, best) > std::max<std::size_t>(2, word.size() / 4)) return {};
  return "Did you mean " + best + "? ";
}

std::optional<std::string> system_environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string errno_text(int code) { return lower(std::generic_category().message(code)); }

}  // namespace tokenpace::inline base
