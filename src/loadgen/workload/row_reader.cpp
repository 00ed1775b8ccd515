#include "loadgen/workload/row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_span.h"
#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

std::string with_nulls(std::string_view json) {
  std::string out;
  for (bool in_string = false; !json.empty();) {
    std::size_t size = in_string && json[0] == '\\' ? 2 : 1;
    bool replaced = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !json.starts_with(word)) continue;
      size = word.size();
      replaced = true;
    }
    in_string = in_string != (json[0] == '"');
    out += replaced ? "null" : json.substr(0, size);
    json.remove_prefix(std::min(size, json.size()));
  }
  return out;
}

}  // namespace

Error RowReader::error(std::string_view cause, std::string fix) const {
  return file_.error(row_line_, cause, std::move(fix));
}

bool RowReader::read_more() {
  if (ended_) return false;
  if (rest().size() > rules_.max_row_bytes) {
    throw error(
        fmt::format("what starts here is over the limit of {} MiB.", rules_.max_row_bytes >> 20U),
        "Look for a quote or a bracket that is never closed, or shorten it.");
  }
  text_.erase(0, std::exchange(at_, 0));
  // Doubling keeps the rescans of one long row linear.
  const std::size_t wanted = std::min(2 * text_.size(), rules_.max_row_bytes);
  do {
    ended_ = !reader_.read(text_);
  } while (!ended_ && text_.size() <= wanted);
  return true;
}

void RowReader::consume(std::size_t bytes, std::int64_t lines) {
  at_ = std::min(at_ + bytes, text_.size());
  line_ += lines;
}

std::string_view RowReader::peek() {
  if (rest().empty()) read_more();
  return rest();
}

std::optional<std::string_view> RowReader::next_line() {
  while (true) {
    row_line_ = line_;
    const std::size_t end = rest().find('\n');
    if (end == std::string_view::npos && read_more()) continue;
    if (rest().empty()) return std::nullopt;
    const std::string_view line = rest().substr(0, end);
    consume(line.size() + 1, 1);
    if (!trim(line).empty()) return line;
  }
}

const CsvRow* RowReader::next_row(char delimiter) {
  while (!ended_ || !rest().empty()) {
    row_line_ = line_;
    const CsvRow::Outcome outcome = row_.split(rest(), delimiter, ended_);
    if (outcome == CsvRow::Outcome::open_quote) {
      throw error("a quoted cell starts in this row and is not properly closed.",
                  "Close it, and write any quote inside it twice.");
    }
    if (outcome == CsvRow::Outcome::need_more) {
      read_more();
      continue;
    }
    consume(row_.bytes, row_.lines);
    const auto blank = [](std::string_view cell) { return trim(cell).empty(); };
    if (!std::ranges::all_of(row_.cells, blank)) return &row_;
  }
  return nullptr;
}

bool RowReader::skip_to_json_value() {
  constexpr std::string_view mark = "\xEF\xBB\xBF";  // of a file that was appended to another
  while (!rest().empty() || read_more()) {
    if (rest().empty()) continue;
    const char c = text_[at_];
    if (c == mark[0] && rest().size() < mark.size() && read_more()) continue;
    if (c == ']' && in_member_) return false;
    if (c == (in_array_ ? ']' : '[') && !rules_.whole_arrays) {
      in_array_ = !in_array_;
    } else if (rest().starts_with(mark)) {
      consume(mark.size() - 1, 0);
    } else if (!is_space(c) && c != ',') {
      return true;
    }
    consume(1, c == '\n' ? 1 : 0);
  }
  row_line_ = line_;
  if (!in_array_) return false;
  throw error("the file ends inside its array.", "It was cut short: copy or save it again.");
}

// By its brackets and quotes alone: the parser judges the rest.
std::size_t RowReader::measure_json_value() {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t size = 0;; ++size) {
    while (at_ + size >= text_.size()) {
      if (!read_more()) return rest().size();
    }
    const char c = text_[at_ + size];
    if (c == '\n' && (in_string || depth == 0)) return size;
    if (in_string) {
      size += c == '\\' ? 1 : 0;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == ',' || c == ']' || c == '}')) {
      return size;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return size + 1;
    }
  }
}

void RowReader::enter_member(std::string_view name) {
  skip_to_json_value();
  const std::size_t size = measure_json_value();
  const JsonSpan list = scan_object(rest().substr(0, size))[name];
  if (!list.is_array()) throw error("the file changed while it was read.", "Run again.");
  const std::string_view before = rest().substr(0, list.raw().data() - rest().data() + 1);
  consume(before.size(), std::ranges::count(before, '\n'));
  in_array_ = in_member_ = true;
}

std::optional<Json> RowReader::next_json() {
  if (!skip_to_json_value()) return std::nullopt;
  row_line_ = line_;
  if (const std::size_t end = in_array_ ? 0 : rest().find('\n'); end > 0 && end < rest().size()) {
    if (const Json value = parser_.parse(rest().substr(0, end))) {
      consume(end + 1, 1);
      return value;
    }
  }
  const std::size_t size = measure_json_value();
  const std::string_view text = rest().substr(0, size);
  Json value = parser_.parse(text);
  if (!value && rules_.python_numbers) value = parser_.parse(with_nulls(text));
  if (!value && parser_.too_deep()) {
    throw error(fmt::format("the JSON that starts here is nested past the limit of {} levels.",
                            JsonParser::max_depth),
                "Flatten it.");
  }
  if (!value) {
    throw error("what starts here is not a valid JSON value: " + printable(text, 60),
                "Look for a missing quote, comma or bracket, or a line break inside a string.");
  }
  consume(size, std::ranges::count(text, '\n'));
  return value;
}

}  // namespace tokenpace::loadgen
