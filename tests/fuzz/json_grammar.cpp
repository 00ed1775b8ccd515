// A reference JSON validator that shares no code with the parsers under test.
#include <algorithm>

#include "base/json.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

bool take(std::string_view& rest, std::string_view one_of) {
  const bool there = !rest.empty() && std::ranges::count(one_of, rest[0]) > 0;
  rest.remove_prefix(there ? 1 : 0);
  return there;
}

bool take_all(std::string_view& rest, std::string_view of) {
  const std::size_t before = rest.size();
  while (take(rest, of)) {
  }
  return rest.size() < before;
}

void skip_space(std::string_view& rest) { take_all(rest, " \t\r\n"); }

bool take_number(std::string_view& rest) {
  constexpr std::string_view digits = "0123456789";
  take(rest, "-");
  if (!take(rest, "0") && !take_all(rest, digits)) return false;
  if (take(rest, ".") && !take_all(rest, digits)) return false;
  if (!take(rest, "eE")) return true;
  take(rest, "+-");
  return take_all(rest, digits);
}

bool take_escape(std::string_view& rest) {
  if (!take(rest, "u")) return take(rest, "\"\\/bfnrt");
  int digits = 0;
  while (digits < 4 && take(rest, "0123456789abcdefABCDEF")) ++digits;
  return digits == 4;
}

bool take_string(std::string_view& rest, Strings strings) {
  if (!take(rest, "\"")) return false;
  while (!rest.empty()) {
    const auto c = static_cast<unsigned char>(rest[0]);
    rest.remove_prefix(1);
    if (c == '"') return true;
    if (strings == Strings::unchecked) {
      rest.remove_prefix(c == '\\' && !rest.empty() ? 1 : 0);
    } else if (c < ' ' || (c == '\\' && !take_escape(rest))) {
      return false;
    }
  }
  return false;
}

bool take_value(std::string_view& rest, Strings strings);

bool take_list(std::string_view& rest, std::string_view closing, Strings strings) {
  skip_space(rest);
  if (take(rest, closing)) return true;
  do {
    if (closing == "}") {
      skip_space(rest);
      if (!take_string(rest, strings)) return false;
      skip_space(rest);
      if (!take(rest, ":")) return false;
    }
    if (!take_value(rest, strings)) return false;
    skip_space(rest);
  } while (take(rest, ","));
  return take(rest, closing);
}

bool take_value(std::string_view& rest, Strings strings) {
  skip_space(rest);
  if (take(rest, "{")) return take_list(rest, "}", strings);
  if (take(rest, "[")) return take_list(rest, "]", strings);
  for (const std::string_view word : {"true", "false", "null"}) {
    if (!rest.starts_with(word)) continue;
    rest.remove_prefix(word.size());
    return true;
  }
  return rest.starts_with('"') ? take_string(rest, strings) : take_number(rest);
}

}  // namespace

bool is_json(std::string_view text, Strings strings) {
  if (strings == Strings::checked && !is_utf8(text)) return false;
  if (!take_value(text, strings)) return false;
  skip_space(text);
  return text.empty();
}

}  // namespace tokenpace::fuzz
