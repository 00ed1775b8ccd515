#pragma once
// Records to and from the rows of their table in PostgreSQL. Everything here throws Error.

#include <fmt/ranges.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/record.h"
#include "store/postgres/connection.h"

namespace tokenpace::postgres {

// A condition, whose parameter is the run's id.
constexpr std::string_view of_run = "run = (SELECT key FROM tokenpace_runs WHERE id = $1)";
// The same, such that a range of ids can use the index.
constexpr std::string_view of_any_result =
    "run = (SELECT key FROM tokenpace_runs WHERE id = $1) AND result = ANY(ARRAY(SELECT result"
    " FROM tokenpace_results JOIN tokenpace_runs ON run = key WHERE id = $1))";

std::string array_text(const auto& numbers) {
  return fmt::format("{{{}}}", fmt::join(numbers, ","));
}

// A shorter retention is kept by deleting rows, since a day's partition would outlast it by far.
constexpr Duration least_partitioned_retention = 48h;

struct RunRow {
  std::int64_t key = 0;
  std::optional<Duration> retention;
};

// `rest` is all of the query after its FROM. `visit` must not use the connection.
void select_records(Connection& connection, const std::vector<std::string_view>& only,
                    std::string_view rest, std::initializer_list<Value> parameters,
                    const std::function<void(const Record&)>& visit);

// In a transaction. It leaves alone those that are there already, and returns how many were not.
std::int64_t write_records(Connection& connection, const RunRow& run,
                           std::span<const Record> records);

Error invalid_value(const Connection& connection);
std::string day_text(WallTime at);

}  // namespace tokenpace::postgres
