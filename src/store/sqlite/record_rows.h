#pragma once
// Records to and from the rows of their table. Everything here throws Error.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/record.h"
#include "store/sqlite/connection.h"

namespace tokenpace::sqlite {

// A condition, whose parameter is the run's id.
constexpr std::string_view of_run = "run = (SELECT key FROM runs WHERE id = ?)";
// The same, such that a range of ids can use the index.
constexpr std::string_view of_any_result =
    "(run, result) IN (SELECT key, result FROM runs JOIN results ON run = key WHERE id = ?)";

Error invalid_value(const Connection& connection);

// `rest` is all of the query after its FROM. `visit` must not use the connection.
void select_records(const Connection& connection, const std::vector<std::string_view>& only,
                    std::string_view rest, std::initializer_list<Value> parameters,
                    const std::function<void(const Record&)>& visit);

// Its statements name only the columns that have had a value, and take several rows at once. Each
// of those saves about a fifth of a row's cost.
class RecordInserter {
 public:
  static constexpr std::size_t rows_at_once = 16;

  RecordInserter(const Connection& connection, std::string_view on_conflict);

  // It must be in a transaction, since a failure leaves the rows before it in place.
  void insert(std::int64_t run_key, std::span<const Record> records);

 private:
  void note_columns(std::span<const Record> records);
  [[nodiscard]] std::string sql_for(std::size_t rows) const;

  const Connection& connection_;
  std::string_view on_conflict_;
  std::vector<std::uint8_t> used_;  // for each of Record's fields
  std::optional<Statement> one_row_, several_rows_;
};

}  // namespace tokenpace::sqlite
