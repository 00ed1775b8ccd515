#include "loadgen/workload/csv.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::size_t none = std::string_view::npos;

std::size_t skip_spaces(std::string_view text, std::size_t at) {
  return std::min(text.find_first_not_of(' ', at), text.size());
}

// Appends what lies between the quote at `at` and its partner, and returns the place after that.
std::size_t unquote(std::string_view text, std::size_t at, std::string& out) {
  while (true) {
    const std::size_t quote = text.find('"', at + 1);
    if (quote == none) return none;
    out += text.substr(at + 1, quote - at - 1);
    at = quote + 1;
    if (at == text.size() || text[at] != '"') return at;
    out += '"';
  }
}

}  // namespace

CsvRow::Outcome CsvRow::split(std::string_view text, char delimiter, bool text_ends) {
  std::string_view line = text.substr(0, text.find('\n'));
  if (line.find('"') != none) return split_quoted(text, delimiter, text_ends);
  if (line.size() == text.size() && !text_ends) return Outcome::need_more;
  bytes = std::min(line.size() + 1, text.size());
  lines = 1;
  cells.clear();
  while (true) {
    const std::size_t end = line.find(delimiter);
    const std::string_view cell = trim(line.substr(0, end));
    cells.emplace_back(cell.data(), cell.size());
    if (end == none) return Outcome::row;
    line.remove_prefix(end + 1);
  }
}

CsvRow::Outcome CsvRow::split_quoted(std::string_view text, char delimiter, bool text_ends) {
  const std::string stops{delimiter, '\n'};
  std::vector<std::size_t> ends;
  unquoted_.clear();
  for (std::size_t at = 0;; ++at) {
    at = skip_spaces(text, at);
    const std::size_t start = unquoted_.size();
    std::size_t end = none;
    if (text.substr(at).starts_with('"')) {
      end = unquote(text, at, unquoted_);
      if (end == none) return text_ends ? Outcome::open_quote : Outcome::need_more;
      end = skip_spaces(text, end);
      // Text that merely opens with a quotation is taken as it stands, unless lines were swallowed.
      if (end < text.size() && stops.find(text[end]) == none) {
        if (unquoted_.find('\n', start) != none) return Outcome::open_quote;
        unquoted_.resize(start);
        end = none;
      }
    }
    if (end == none) {
      end = std::min(text.find_first_of(stops, at), text.size());
      unquoted_ += trim(text.substr(at, end - at));
    }
    if (end == text.size() && !text_ends) return Outcome::need_more;
    ends.push_back(unquoted_.size());
    at = end;
    if (at < text.size() && text[at] != '\n') continue;
    bytes = std::min(at + 1, text.size());
    lines = 1 + std::ranges::count(text.substr(0, at), '\n');
    break;
  }
  cells.clear();
  for (std::size_t from = 0; const std::size_t end : ends) {
    cells.push_back(std::string_view(unquoted_).substr(from, end - from));
    from = end;
  }
  return Outcome::row;
}

}  // namespace tokenpace::loadgen
