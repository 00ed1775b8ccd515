#pragma once
// Splits CSV and other delimited text into cells.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::loadgen {

// One row of delimited text. Its cells last until the next split, provided the text does.
class CsvRow {
 public:
  enum class Outcome : std::uint8_t { row, need_more, open_quote };

  // Splits the row that `text` starts with. Spaces round an unquoted cell are dropped.
  Outcome split(std::string_view text, char delimiter, bool text_ends);

  std::vector<std::string_view> cells;
  std::size_t bytes = 0;  // with its line end
  std::int64_t lines = 0;

 private:
  Outcome split_quoted(std::string_view text, char delimiter, bool text_ends);

  std::string unquoted_;
};

}  // namespace tokenpace::loadgen
