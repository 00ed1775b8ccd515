#include "llm/dialect/arguments.h"

#include "base/json_span.h"
#include "base/text.h"

namespace tokenpace::llm {
namespace {

// `rest` follows a backslash, and holds its string's closing quote.
bool begins_an_escape(std::string_view rest) {
  if (rest[0] != 'u') return contains(R"("\/bfnrt)", rest.substr(0, 1));
  return rest.find_first_not_of("0123456789abcdefABCDEF", 1) > 4;
}

}  // namespace

bool is_sound_object(std::string_view arguments) {
  if (!scan_object(arguments)) return false;
  bool in_string = false;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const auto c = static_cast<unsigned char>(arguments[at]);
    if (c == '"') in_string = !in_string;
    if (in_string && c < ' ') return false;
    if (c != '\\') continue;
    if (!begins_an_escape(arguments.substr(++at))) return false;
  }
  return true;
}

}  // namespace tokenpace::llm
