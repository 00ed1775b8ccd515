#pragma once

// Escapes text for CSV, Markdown and HTML, so that other programs show it and do not run it.

#include <string>
#include <string_view>

#include "base/value.h"

namespace tokenpace::inline base {

// One CSV cell and a comma. Text that a spreadsheet would run as a formula gets a ' in front.
void append_cell(std::string& out, const Value& value);
// The text that such a cell was made from.
std::string_view without_formula_escape(std::string_view cell);

std::string markdown_text(std::string_view text);
std::string html_text(std::string_view text);

}  // namespace tokenpace::inline base
