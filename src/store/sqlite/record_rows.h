#pragma once
// Records to and from the rows of their table. Everything here throws Error.

#include <functional>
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

std::string insert_sql(std::string_view on_conflict);
void insert_record(Statement& insert, const Value& key, const Record& record);

}  // namespace tokenpace::sqlite
