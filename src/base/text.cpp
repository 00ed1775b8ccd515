#include "base/text.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <system_error>
#include <utility>

namespace tokenpace::inline base {
namespace {

struct CodePoint {
  char32_t value = 0;
  std::size_t bytes = 0;  // 0 where the text does not start with valid UTF-8
};

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {.value = lead, .bytes = 1};
  if (lead < 0xC2 || lead > 0xF4) return {};
  const std::size_t bytes = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < bytes) return {};
  char32_t value = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    value = (value << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < smallest.at(bytes) || value > 0x10FFFF || surrogate) return {};
  return {.value = value, .bytes = bytes};
}

bool steers_terminal(char32_t c) {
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
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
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

std::string redact(std::string_view text, std::span<const std::string> secrets) {
  constexpr std::string_view mask = "***";
  std::string result(text);
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = result.find(secret); at != std::string::npos;
         at = result.find(secret, at + mask.size())) {
      result.replace(at, secret.size(), mask);
    }
  }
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
