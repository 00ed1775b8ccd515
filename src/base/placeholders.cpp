#include "base/placeholders.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::inline base {

bool is_placeholder_name(std::string_view text) {
  return !text.empty() && is_letter(text.front()) && std::ranges::all_of(text, [](char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '-';
  });
}

std::string fill_placeholders(std::string_view word,
                              const std::function<std::string(const std::string&)>& value_of) {
  std::string out;
  while (!word.empty()) {
    const std::size_t close = word.front() == '{' ? word.find('}') : std::string_view::npos;
    const std::string_view inside =
        close == std::string_view::npos ? "" : word.substr(1, close - 1);
    if (is_placeholder_name(inside)) {
      out += value_of(std::string(inside));
      word.remove_prefix(close + 1);
    } else if (inside.starts_with('{') && is_placeholder_name(inside.substr(1)) &&
               word.substr(close).starts_with("}}")) {
      out += word.substr(1, close);
      word.remove_prefix(close + 2);
    } else {
      out += word.front();
      word.remove_prefix(1);
    }
  }
  return out;
}

void add_placeholders(std::string_view word, std::set<std::string>& names) {
  fill_placeholders(word, [&](const std::string& name) { return *names.insert(name).first; });
}

}  // namespace tokenpace::inline base
