#pragma once
// A user's file as rows with named fields, whether it is CSV or JSON. The kind is told by content.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "loadgen/workload/row_reader.h"

namespace tokenpace::loadgen {

// Do two names differ only in case, spaces and punctuation? "Request tokens" is request_tokens.
bool same_name(std::string_view a, std::string_view b);
bool is_among(std::string_view name, std::initializer_list<std::string_view> names);
// An object's member under that rule.
Json member(Json object, std::string_view name);

struct Layout {
  enum class Kind : std::uint8_t { lines, delimited, json };
  Kind kind = Kind::lines;
  char delimiter = ',';  // a line end, for a single column
  std::int64_t header_line = 0;
  std::vector<std::string> header;
  // JSON whose rows are the items of one object's member, or are each an array.
  std::optional<std::string> rows_member;
  bool rows_are_arrays = false;
};

// A header is the first row, after any titles, that has `needed` of `names`. A file with none is
// `lines`, and its `header` is filled in only if it looks like a table all the same. Throws Error.
Layout detect_layout(const InputFile& file, const std::vector<std::string_view>& names,
                     std::size_t needed);

// Throws Error.
class Table {
 public:
  Table(const InputFile& file, Layout layout, std::vector<std::string_view> names);

  bool next();

  // A field of the present row, by its index in `names`. JSON numbers have no text.
  struct Field {
    bool present = false;  // an empty cell is present, and a null is not
    std::string_view text;
    Json json;

    [[nodiscard]] bool blank() const {
      return !present || ((!json || json.is_string()) && trim(text).empty());
    }
  };
  [[nodiscard]] const Field& operator[](std::size_t name) const { return fields_[name]; }
  [[nodiscard]] Json value() const { return value_; }                 // the whole of a JSON row
  [[nodiscard]] std::string_view line_text() const { return line_; }  // of a file of lines
  [[nodiscard]] std::string field_names() const;                      // for a message
  // The index in `names` of each column or member. Every field that is present is among them.
  [[nodiscard]] const std::vector<std::optional<std::size_t>>& places() const { return places_; }
  [[nodiscard]] std::string_view spelling(std::size_t name) const;  // as the file has it

  // A whole number that is not negative, however a spreadsheet spelt it.
  [[nodiscard]] std::int64_t count(std::size_t name, std::int64_t most) const;
  // Nothing where the field is not a number at all.
  [[nodiscard]] std::optional<double> number(std::size_t name) const;

  [[nodiscard]] RowReader& rows() { return rows_; }
  [[nodiscard]] Error error(std::string_view cause, std::string fix) const {
    return rows_.error(cause, std::move(fix));
  }

 private:
  [[nodiscard]] std::optional<std::size_t> place_of(std::string_view name) const;
  bool next_delimited();
  bool next_json();

  RowReader rows_;
  Layout layout_;
  std::vector<std::string_view> names_;
  std::vector<std::optional<std::size_t>> places_;  // of each column, or of the last row's members
  std::vector<std::string> member_names_;
  std::vector<Field> fields_;
  Json value_;
  std::string_view line_;
};

// The items of a JSON array, or of a cell that holds one or a Python list; none for anything else.
std::vector<std::string> list_in(const Table::Field& field);

}  // namespace tokenpace::loadgen
