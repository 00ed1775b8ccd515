#pragma once
// Colour, wrapping and columns for a terminal.
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace tokenpace::results {

enum class Color : std::uint8_t { plain, bold, dim, green, red, yellow, cyan };

struct Style {
  bool terminal = false;
  bool colour = false;
  std::size_t width = 0;  // 0: do not wrap

  static Style of(int descriptor, const Environment& environment);

  [[nodiscard]] std::string paint(Color color, std::string_view text) const;

  // A bold line after a blank one, and a dim line.
  [[nodiscard]] std::string heading(std::string_view text) const {
    return '\n' + paint(Color::bold, text) + '\n';
  }
  [[nodiscard]] std::string note(std::string_view text) const {
    return paint(Color::dim, text) + '\n';
  }

  // `label` and then `text`, with later lines indented under the text. Ends in a line break.
  // Whatever in `text` could steer the terminal is replaced.
  [[nodiscard]] std::string paragraph(Color color, std::string_view label,
                                      std::string_view text) const;
};

struct Cell {
  std::string text;
  Color color = Color::plain;
};
inline Cell dim(std::string text) { return {std::move(text), Color::dim}; }
using Row = std::vector<Cell>;

Row header_row(std::initializer_list<std::string> titles);
Cell time_cell(std::optional<double> ms, std::string_view if_unknown = "–");

// `alignment` has an 'l' or an 'r' for each column.
std::string table(const Style& style, const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent = "  ");

}  // namespace tokenpace::results
