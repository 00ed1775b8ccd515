#pragma once
// Reads a large file one row at a time.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/text_file.h"
#include "loadgen/workload/csv.h"

namespace tokenpace::loadgen {

struct RowRules {
  std::size_t max_row_bytes = std::size_t{16} << 20U;
  bool python_numbers = false;  // NaN and Infinity read as null
  bool whole_arrays = false;    // an outermost array is one value, and not a list of them
};

// Cuts a file into lines, delimited rows or JSON values, holding one at a time. Blank ones are
// skipped. What it returns lasts until the next call. Throws Error.
class RowReader {
 public:
  explicit RowReader(const InputFile& file, RowRules rules = {})
      : file_(file), rules_(rules), reader_(file) {}

  // The start of what is left, without consuming any.
  std::string_view peek();

  std::optional<std::string_view> next_line();
  const CsvRow* next_row(char delimiter);
  // The values of JSON Lines, of one array, or of several documents in a row.
  std::optional<Json> next_json();
  // Goes into the array that the next value has under this name, where next_json() then ends.
  void enter_member(std::string_view name);

  [[nodiscard]] std::int64_t line() const { return row_line_; }  // where the last one began
  [[nodiscard]] Error error(std::string_view cause, std::string fix) const;

 private:
  [[nodiscard]] std::string_view rest() const { return std::string_view(text_).substr(at_); }
  bool read_more();
  void consume(std::size_t bytes, std::int64_t lines);
  bool skip_to_json_value();
  std::size_t measure_json_value();

  InputFile file_;
  RowRules rules_;
  TextReader reader_;
  std::string text_;
  std::size_t at_ = 0;
  std::int64_t line_ = 1, row_line_ = 1;
  CsvRow row_;
  JsonParser parser_;
  bool ended_ = false;
  bool in_array_ = false;
  bool in_member_ = false;
};

}  // namespace tokenpace::loadgen
