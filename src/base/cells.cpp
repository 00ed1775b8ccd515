#include "base/cells.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::inline base {
namespace {

// Text that already looks escaped is escaped again, so that the prefix can always be removed.
bool needs_formula_escape(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos && contains("=+-@\t\r", text.substr(first, 1));
}

}  // namespace

void append_cell(std::string& out, const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) {
    if (!std::holds_alternative<std::monostate>(value)) JsonWriter(out).value(value);
  } else {
    // Some spreadsheets split cells at semicolons and tabs, whatever the file's extension.
    const bool quoted =
        text->find_first_of(",;\t\"\r\n") != std::string::npos || trim(*text) != *text;
    if (quoted) out += '"';
    if (needs_formula_escape(*text)) out += '\'';
    for (const char c : *text) out.append(c == '"' ? 2 : 1, c);
    if (quoted) out += '"';
  }
  out += ',';
}

std::string_view without_formula_escape(std::string_view cell) {
  return cell.substr(cell.starts_with('\'') && needs_formula_escape(cell) ? 1 : 0);
}

std::string markdown_text(std::string_view text) {
  std::string out;
  const std::string safe = printable(text);
  for (std::size_t i = 0; i < safe.size(); ++i) {
    // A bare address would become a link.
    const bool in_address = safe.compare(i, 3, "://") == 0 ||
                            (i >= 3 && equals_ignoring_case(safe.substr(i - 3, 4), "www."));
    if (in_address || contains("\\`*_[]<>|&@#~$", {&safe[i], 1})) out += '\\';
    out += safe[i];
  }
  return out;
}

std::string html_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (contains("&<>\"'", {&c, 1})) {
      out += "&#" + std::to_string(c) + ';';
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace tokenpace::inline base
