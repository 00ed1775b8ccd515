#include "loadgen/workload/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::size_t most_title_rows = 30;
constexpr std::string_view delimiters = ",;\t|";

// Skips spaces, punctuation and invisible characters.
void skip_filler(std::string_view& name) {
  while (!name.empty()) {
    const char c = name[0];
    std::size_t size =
        is_space(c) || c == '_' || c == '-' || c == '(' || c == ')' || c == '[' || c == ']' ? 1 : 0;
    if ((c & 0x80) != 0) {
      for (const std::string_view unseen : {"\uFEFF", "\u00A0", "\u200B"}) {
        if (name.starts_with(unseen)) size = unseen.size();
      }
    }
    if (size == 0) return;
    name.remove_prefix(size);
  }
}

bool named_as_json(const std::string& path) {
  return contains(lower(std::filesystem::path(path).extension().string()), "json");
}

// A prompt may well open with "[INST]" or "{name}".
bool looks_like_json(std::string_view start, const std::string& path) {
  start = trim(start);
  if (start.empty() || (start[0] != '{' && start[0] != '[')) return false;
  if (named_as_json(path)) return true;
  const std::string_view next = trim(start.substr(1)).substr(0, 1);
  return next.empty() || contains(start[0] == '{' ? "\"}" : "\"{[]", next);
}

std::vector<std::string> cells_of(std::string_view line, char delimiter) {
  CsvRow row;
  if (row.split(line, delimiter, true) != CsvRow::Outcome::row) return {};
  return {row.cells.begin(), row.cells.end()};
}

struct Line {
  std::int64_t number;
  std::string text;
};

std::vector<Line> opening_lines(RowReader& rows) {
  constexpr std::size_t enough_bytes = 65'536;
  std::vector<Line> lines;
  for (std::optional<std::string_view> line;
       lines.size() <= most_title_rows && (line = rows.next_line());) {
    lines.push_back({rows.line(), std::string(line->substr(0, enough_bytes))});
  }
  return lines;
}

// A comment or a code fence above JSON makes it look like text, whose lines would be taken as they
// are.
void refuse_json_as_text(const InputFile& file, const std::vector<Line>& lines) {
  const auto json =
      std::ranges::find_if(lines, [](const Line& line) { return looks_like_json(line.text, ""); });
  if (json == lines.end() || !named_as_json(file.path())) return;
  throw file.error(json->number, "this is JSON, but the file does not begin as JSON.",
                   "Remove any comment or code fence. If it is not JSON, name the file .txt.");
}

std::optional<char> declared_delimiter(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || lower(line.substr(0, 4)) != "sep=" || line.size() > 12) return {};
  return line[4];
}

std::optional<Layout> as_header(const Line& line, std::string_view candidates,
                                const std::vector<std::string_view>& names, std::size_t needed) {
  std::optional<Layout> best;
  for (const char delimiter : candidates) {
    std::vector<std::string> cells = cells_of(line.text, delimiter);
    const auto known = std::ranges::count_if(cells, [&](const std::string& cell) {
      return std::ranges::any_of(names, [&](auto name) { return same_name(name, cell); });
    });
    if (std::cmp_less(known, needed) || (best && best->header.size() >= cells.size())) continue;
    best = {.kind = Layout::Kind::delimited,
            .delimiter = cells.size() == 1 ? '\n' : delimiter,
            .header_line = line.number,
            .header = std::move(cells)};
  }
  return best;
}

// Sentences have commas too, but names are short, and the rows below them have as many cells.
bool heads_a_table(const Layout& layout, const Line& below, bool named_as_table) {
  const auto brief = [](const std::string& cell) {
    return cell.size() <= 40 && std::ranges::count(cell, ' ') <= 3 && !cell.ends_with('?') &&
           !cell.ends_with('.');
  };
  if (layout.header.size() < 2 || !std::ranges::all_of(layout.header, brief)) return false;
  const std::size_t cells = cells_of(below.text, layout.delimiter).size();
  return named_as_table || cells == 0 || cells == layout.header.size();
}

Layout unknown_table(const std::vector<Line>& lines, bool named_as_table) {
  for (const char delimiter : delimiters) {
    const Layout layout{.delimiter = delimiter,
                        .header_line = lines[0].number,
                        .header = cells_of(lines[0].text, delimiter)};
    const auto fits = [&](const Line& line) { return heads_a_table(layout, line, named_as_table); };
    const bool tight = named_as_table || !contains(lines[0].text, std::string{delimiter, ' '});
    if (lines.size() > 1 && tight && std::ranges::all_of(lines, fits)) return layout;
  }
  return {};
}

// The digits, with the groups of 1,234 or 1 234 or 1'234 closed up.
std::string ungrouped(std::string_view text, std::string_view separators) {
  std::string digits;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t next = std::min(text.find_first_of("0123456789", at), text.size());
    const std::size_t end = std::min(text.find_first_not_of("0123456789", next), text.size());
    const std::string_view between = text.substr(at, next - at);
    const bool grouping = contains(separators, between) || between == "\u00A0" ||
                          between == "\u202F" || between == "\u2019";
    if (digits.empty() || digits == "0" || end - next != 3 || !grouping) digits += between;
    digits += text.substr(next, end - next);
    at = end - 1;
  }
  return digits;
}

std::optional<double> plain_number(std::string_view text) {
  const auto value = parse_as<double>(text.substr(text.starts_with('+') ? 1 : 0));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

// pandas writes a list of strings as ['a', 'b'], or as ['a' 'b'] if it was an array.
std::vector<std::string> python_list(std::string_view text) {
  std::vector<std::string> items;
  for (std::size_t at = 1; (at = text.find_first_not_of(", \n", at)) < text.size(); ++at) {
    const char quote = text[at];
    if (quote == ']' && at + 1 == text.size()) return items;
    if (quote != '\'' && quote != '"') break;
    std::string& item = items.emplace_back();
    for (++at; at < text.size() && text[at] != quote; ++at) {
      const bool escape =
          text[at] == '\\' && at + 1 < text.size() && contains("\\'\"n", text.substr(at + 1, 1));
      at += escape ? 1 : 0;
      item += escape && text[at] == 'n' ? '\n' : text[at];
    }
  }
  return {};
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  for (;; a.remove_prefix(1), b.remove_prefix(1)) {
    skip_filler(a);
    skip_filler(b);
    if (a.empty() || b.empty()) return a.empty() && b.empty();
    if (to_lower(a[0]) != to_lower(b[0])) return false;
  }
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view other) { return same_name(name, other); });
}

Json member(Json object, std::string_view name) {
  Json found = object[name];
  if (found) return found;
  object.for_each_member([&](std::string_view key, Json value) {
    if (!found && same_name(key, name)) found = value;
  });
  return found;
}

Layout detect_layout(const InputFile& file, const std::vector<std::string_view>& names,
                     std::size_t needed) {
  RowReader rows(file);
  if (looks_like_json(rows.peek(), file.path())) return {.kind = Layout::Kind::json};
  std::vector<Line> lines = opening_lines(rows);
  if (lines.empty()) return {};
  const std::optional<char> declared = declared_delimiter(lines[0].text);
  if (declared && lines.size() > 1) lines.erase(lines.begin());
  const std::string path = lower(file.path());
  const bool named_as_table = declared || path.ends_with(".csv") || path.ends_with(".tsv");

  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto layout =
        as_header(lines[i], declared ? std::string_view(&*declared, 1) : delimiters, names, needed);
    if (!layout) continue;
    const bool lone_and_first = layout->header.size() == 1 && i == 0;
    const Line& below = lines[std::min(i + 1, lines.size() - 1)];
    if (named_as_table || lone_and_first || needed > 1 || heads_a_table(*layout, below, false)) {
      return *layout;
    }
  }
  refuse_json_as_text(file, lines);
  // Quoted cells read as plain lines would keep their quotes, and come apart at their line breaks.
  const auto quoted = [](const Line& line) { return line.text.starts_with('"'); };
  if (named_as_table && std::ranges::any_of(lines, quoted)) {
    return {.header_line = lines[0].number, .header = {lines[0].text}};
  }
  return unknown_table(lines, named_as_table);
}

Table::Table(const InputFile& file, Layout layout, std::vector<std::string_view> names)
    : rows_(file, {.whole_arrays = layout.rows_are_arrays}),
      layout_(std::move(layout)),
      names_(std::move(names)),
      fields_(names_.size()) {
  if (layout_.rows_member) rows_.enter_member(*layout_.rows_member);
  if (layout_.kind != Layout::Kind::delimited) return;
  while (rows_.next_line() && rows_.line() < layout_.header_line) {
  }
  for (const std::string& column : layout_.header) {
    const auto place = place_of(column);
    if (place && std::ranges::count(places_, place) > 0) {
      throw error(fmt::format("two columns are named \"{}\".", column), "Rename or remove one.");
    }
    places_.push_back(place);
  }
}

std::optional<std::size_t> Table::place_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(names_, [&](auto known) { return same_name(known, name); });
  return found == names_.end() ? std::nullopt : std::optional(found - names_.begin());
}

bool Table::next() {
  if (layout_.kind == Layout::Kind::delimited) return next_delimited();
  if (layout_.kind == Layout::Kind::json) return next_json();
  const auto line = rows_.next_line();
  line_ = trim(line.value_or(""));
  return line.has_value();
}

bool Table::next_delimited() {
  const CsvRow* row = rows_.next_row(layout_.delimiter);
  const auto dashes = [](std::string_view cell) {
    return cell.find_first_not_of("-:") == std::string_view::npos;
  };
  // Files that were joined repeat their header, and Markdown underlines it or closes a fence.
  while (row != nullptr &&
         (std::ranges::equal(row->cells, layout_.header) ||
          (row->cells.size() == 1 && row->cells[0] == "```") ||
          (layout_.delimiter == '|' && std::ranges::all_of(row->cells, dashes)))) {
    row = rows_.next_row(layout_.delimiter);
  }
  if (row == nullptr) return false;
  for (std::size_t i = 0; i < std::max(places_.size(), row->cells.size()); ++i) {
    const std::string_view cell = i < row->cells.size() ? row->cells[i] : std::string_view{};
    if (i >= places_.size() && !cell.empty()) {
      throw error(
          fmt::format("this row has {} cells, and the header has {}.", row->cells.size(),
                      places_.size()),
          fmt::format(
              "Put double quotes round any cell that holds a {}.",
              layout_.delimiter == '\t' ? "tab" : fmt::format("\"{}\"", layout_.delimiter)));
    }
    if (i < places_.size() && places_[i]) fields_[*places_[i]] = {.present = true, .text = cell};
  }
  return true;
}

bool Table::next_json() {
  const std::optional<Json> value = rows_.next_json();
  if (!value) return false;
  value_ = *value;
  for (const std::optional<std::size_t>& place : places_) {
    if (place) fields_[*place] = {};
  }
  std::size_t i = 0;
  value_.for_each_member([this, &i](std::string_view name, Json json) {
    // Rows mostly have the names of the row before, in the same order.
    if (i == places_.size() || member_names_[i] != name) {
      places_.resize(i);
      member_names_.resize(i);
      places_.push_back(place_of(name));
      member_names_.emplace_back(name);
    }
    const std::optional<std::size_t> place = places_[i++];
    if (!place || !json) return;
    if (fields_[*place].present) {
      throw error(fmt::format("this object has \"{}\" twice.", names_[*place]), "Remove one.");
    }
    fields_[*place] = {.present = true, .text = json.text(), .json = json};
  });
  return true;
}

std::vector<std::string> list_in(const Table::Field& field) {
  if (!field.json.is_array() && !field.text.starts_with('[')) return {};
  thread_local JsonParser parser;
  const Json list = field.json.is_array() ? field.json : parser.parse(field.text);
  if (!list) return python_list(field.text);
  std::vector<std::string> items;
  list.for_each_item([&](Json item) {
    items.push_back(item.is_string() ? std::string(item.text()) : item.dump());
  });
  return items;
}

std::string_view Table::spelling(std::size_t name) const {
  const std::vector<std::string>& spelt = value_ ? member_names_ : layout_.header;
  const auto place = std::ranges::find(places_, std::optional(name));
  return place == places_.end() ? names_[name] : spelt.at(place - places_.begin());
}

std::string Table::field_names() const {
  std::vector<std::string> names = layout_.header;
  value_.for_each_member([&](std::string_view name, Json /*json*/) { names.emplace_back(name); });
  return names.empty() ? "none" : printable(join(names, ", "), 200);
}

std::optional<double> Table::number(std::size_t name) const {
  const Field& field = fields_[name];
  const std::string_view text = trim(field.text);
  if (const auto plain = plain_number(text)) return plain;
  if (const auto amount = field.json.amount()) return amount;
  if (contains(text, ":")) return std::nullopt;
  // Where commas do not separate the cells, they may be decimal commas.
  const std::size_t comma = text.rfind(',');
  const bool decimal_comma =
      comma != std::string_view::npos && std::ranges::count(text, ',') == 1 &&
      (text.rfind('.') == std::string_view::npos || text.rfind('.') < comma) &&
      (layout_.delimiter == ';' || text.size() - comma != 4 || text.starts_with("0,"));
  if (!decimal_comma) return plain_number(ungrouped(text, ", '"));
  return plain_number(ungrouped(text.substr(0, comma), ". '") + "." +
                      std::string(text.substr(comma + 1)));
}

std::int64_t Table::count(std::size_t name, std::int64_t most) const {
  const Field& field = fields_[name];
  const std::string_view text = trim(field.text);
  if (const auto plain = parse_as<std::int64_t>(text); plain >= 0 && plain <= most) return *plain;
  const bool grouped =
      text.size() > 4 && !is_digit(text[text.size() - 4]) && !contains_any(text, {"e", "E"});
  // 1.234 tokens can only be a thousand and more, but 1.000 could be one.
  const bool ambiguous =
      grouped && text.size() <= 7 && text.ends_with(layout_.delimiter == ';' ? ",000" : ".000");
  const std::optional<double> value =
      grouped ? plain_number(ungrouped(text, ",. '")) : number(name);
  if (value >= 0 && value <= most && *value == std::floor(*value) && !ambiguous) {
    return static_cast<std::int64_t>(*value);
  }
  throw error(
      fmt::format("{} is \"{}\", which is not {} whole number from 0 to {}.", names_[name],
                  printable(field.json && text.empty() ? field.json.dump() : std::string(text), 40),
                  ambiguous ? "clearly one" : "a", format_count(most)),
      "Write it in plain digits, or remove the row.");
}

}  // namespace tokenpace::loadgen
