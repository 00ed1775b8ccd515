#include "gateway/techniques/compression/tidy.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_span.h"
#include "base/text.h"

namespace tokenpace::gateway::compression {
namespace {

std::string minified(std::string_view json) {
  std::string out;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') in_string = !in_string;
    if (in_string || !is_space(json[at])) out += json[at];
    if (in_string && json[at] == '\\') out += json[++at];
  }
  return out;
}

std::string folded(std::string_view text) {
  std::string out;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    const std::string_view line = text.substr(0, end + 1);
    std::size_t times = 0;
    for (; text.starts_with(line); ++times) text.remove_prefix(line.size());
    const std::string note = fmt::format("[the line above, {} times in all]\n", times);
    const bool pays = (times - 1) * line.size() > note.size() && !trim(line).empty();
    for (std::size_t i = 0; i < (pays ? 1 : times); ++i) out += line;
    if (pays) out += note;
  }
  return out.append(text);
}

}  // namespace

bool is_json(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[')) return text.starts_with('{') && scan_object(text);
  const std::string wrapped = fmt::format(R"({{"":{}}})", text);
  return scan_object(wrapped).members.size() == 1;
}

bool looks_like_code(std::string_view text) {
  if (contains_any(text, {"```", "\n@@ ", "\"$schema\""})) return true;
  std::size_t lines = 0;
  std::size_t signs = 0;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line.substr(std::min(line.find_first_not_of("0123456789:|"), line.size())));
    if (line.empty()) continue;
    ++lines;
    const std::string_view first = line.substr(0, line.find(' '));
    signs += contains(";{}>", line.substr(line.size() - 1)) || contains(line, " = ") ||
                     (line.ends_with(')') && contains(first, "(")) ||
                     contains(" def class import return if for func fn #include SELECT CREATE ",
                              fmt::format(" {} ", first))
                 ? 1
                 : 0;
  }
  return signs >= 2 && signs * 5 >= lines;
}

std::string tidied(std::string_view text) {
  const std::string plain = without_escapes(text);
  if (is_json(plain)) return minified(plain);
  return looks_like_code(plain) ? plain : folded(plain);
}

}  // namespace tokenpace::gateway::compression
