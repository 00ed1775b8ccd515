#include "results/render/style.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/units.h"

namespace tokenpace::results {

Style Style::of(int descriptor, const Environment& environment) {
  constexpr std::size_t widest = 100;
  constexpr std::size_t usual = 80;
  if (::isatty(descriptor) != 1 || environment("TERM") == "dumb") return {};
  winsize size{};
  const bool sized = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return {.terminal = true,
          .colour = !environment("NO_COLOR"),
          .width = sized ? std::min<std::size_t>(size.ws_col, widest) : usual};
}

std::string Style::paint(Color color, std::string_view text) const {
  constexpr std::array codes{"", "1", "2", "1;32", "1;31", "1;33", "36"};
  if (!colour || color == Color::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(color)), text);
}

std::string Style::paragraph(Color color, std::string_view label, std::string_view text) const {
  const std::size_t indent = display_width(label);
  std::string out = paint(color, label);
  std::size_t column = indent;
  const std::string safe = printable(text);
  for (const std::string_view word : split(safe, ' ')) {
    if (column > indent && width > 0 && column + 1 + display_width(word) >= width) {
      out.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      out += ' ';
      ++column;
    }
    out += word;
    column += display_width(word);
  }
  return out + '\n';
}

Row header_row(std::initializer_list<std::string> titles) { return map_to_vector(titles, dim); }

Cell time_cell(std::optional<double> ms, std::string_view if_unknown) {
  return {ms ? format_ms(*ms) : std::string(if_unknown)};
}

std::string table(const Style& style, const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent) {
  constexpr std::size_t gutter = 3;
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), display_width(printable(row[i].text)));
    }
  }
  std::string out;
  for (const Row& row : rows) {
    out += indent;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string text = printable(row[i].text);
      const std::size_t padding = widths[i] - display_width(text);
      const std::size_t before = alignment[i] == 'r' ? padding : 0;
      out.append(before, ' ').append(style.paint(row[i].color, text));
      out.append(padding - before + gutter, ' ');
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

}  // namespace tokenpace::results
