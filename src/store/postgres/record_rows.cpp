#include "store/postgres/record_rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "store/postgres/schema.h"

namespace tokenpace::postgres {
namespace {

template <class T>
bool read_cell(std::optional<std::string_view> cell, T& field) {
  // An earlier version leaves a later one's columns null.
  if (!cell) {
    field = T{};
  } else if constexpr (std::is_same_v<T, double>) {
    field = std::bit_cast<double>(integer_in(*cell));
  } else if constexpr (std::is_arithmetic_v<T>) {
    field = static_cast<T>(integer_in(*cell));
  } else if constexpr (std::is_same_v<T, WallTime>) {
    field = time_in(*cell);
  } else if constexpr (std::is_enum_v<T>) {
    const std::optional<T> named = enum_named<T>(*cell);
    field = named.value_or(field);
    return named.has_value();
  } else {
    field = *cell;
  }
  return true;
}

template <class T>
bool read_cell(std::optional<std::string_view> cell, std::optional<T>& field) {
  if (cell) return read_cell(cell, field ? *field : field.emplace());
  field.reset();
  return true;
}

// In COPY's text format.
template <class T>
void write_cell(std::string& out, const T& field) {
  if constexpr (std::is_arithmetic_v<T>) {
    fmt::format_to(std::back_inserter(out), "{}", field);
  } else if constexpr (std::is_same_v<T, WallTime>) {
    out += format_time(field);
  } else if constexpr (std::is_enum_v<T>) {
    out += name_of(field);
  } else {
    for (const char c : storable(field)) {
      if (c == '\\' || c == '\t' || c == '\n' || c == '\r') out += '\\';
      out += c == '\n' ? 'n' : (c == '\r' ? 'r' : c);
    }
  }
}

template <class T>
void write_cell(std::string& out, const std::optional<T>& field) {
  if (field) {
    write_cell(out, *field);
  } else {
    out += "\\N";
  }
}

std::string expiry_of(const Record& record, const RunRow& run) {
  if (!run.retention) return never;
  return day_text(record.started_at + std::chrono::floor<WallTime::duration>(*run.retention));
}

// A record may be withdrawn and stored again within one batch. Returns those that stand at its end.
std::vector<const Record*> withdraw(Connection& connection, const RunRow& run,
                                    std::span<const Record> records) {
  std::set<std::pair<std::int64_t, std::int64_t>> withdrawn;
  std::vector<const Record*> standing;
  for (std::size_t place = records.size(); place-- > 0;) {
    const Record* record = &records[place];
    const std::pair key(record->result, record->id);
    if (record->withdrawn) withdrawn.insert(key);
    if (!withdrawn.contains(key)) standing.push_back(record);
  }
  std::ranges::reverse(standing);
  std::map<std::int64_t, std::vector<std::int64_t>> ids;  // by result
  for (const auto& [result, id] : withdrawn) ids[result].push_back(id);
  for (const auto& [result, own] : ids)
    connection.run("DELETE FROM tokenpace_records WHERE run = $1 AND result = $2 AND id = ANY($3)",
                   {run.key, result, array_text(own)});
  return standing;
}

}  // namespace

Error invalid_value(const Connection& connection) {
  return {fmt::format("the database {} holds a value that makes no sense.", connection.name()),
          "A newer tokenpace or another program has written it. Upgrade, or delete that run."};
}

std::string day_text(WallTime at) { return format_time(at).substr(0, 10); }

void select_records(Connection& connection, const std::vector<std::string_view>& only,
                    std::string_view rest, std::initializer_list<Value> parameters,
                    const std::function<void(const Record&)>& visit) {
  constexpr int rows_at_once = 2'000;
  Record record;
  std::vector<std::string_view> columns;
  std::vector<std::function<bool(std::optional<std::string_view>)>> setters;
  Record::fields(record, [&](std::string_view name, auto& field) {
    if (!only.empty() && std::ranges::count(only, name) == 0) return;
    columns.push_back(name);
    setters.emplace_back([&field](auto cell) { return read_cell(cell, field); });
  });
  connection.transaction([&] {
    connection.run(fmt::format(R"(DECLARE records NO SCROLL CURSOR FOR SELECT "{}" FROM {})",
                               fmt::join(columns, R"(", ")"), rest),
                   parameters);
    for (int count = rows_at_once; count == rows_at_once;) {
      const Rows rows = connection.run(fmt::format("FETCH {} FROM records", rows_at_once));
      count = rows.size();
      for (int row = 0; row < count; ++row) {
        for (int column = 0; const auto& set : setters) {
          if (!set(rows.bytes(row, column++))) throw invalid_value(connection);
        }
        visit(record);
      }
    }
    connection.run("CLOSE records");
  });
}

// COPY cannot skip a row that is there, so the rows go through a table of the session's own.
std::int64_t write_records(Connection& connection, const RunRow& run,
                           std::span<const Record> records) {
  std::set<std::string> days;
  std::string rows;
  for (const Record* record : withdraw(connection, run, records)) {
    fmt::format_to(std::back_inserter(rows), "{}\t{}", run.key,
                   *days.insert(expiry_of(*record, run)).first);
    Record::fields(*record, [&](std::string_view /*name*/, const auto& field) {
      write_cell(rows += '\t', field);
    });
    rows += '\n';
  }
  if (rows.empty()) return 0;
  for (const std::string& day : days) prepare_partition(connection, day);
  static const std::string columns =
      fmt::format(R"(run, expires_on, "{}")", fmt::join(field_names<Record>(), R"(", ")"));
  connection.run("CREATE TEMPORARY TABLE IF NOT EXISTS tokenpace_batch (LIKE tokenpace_records)");
  connection.copy(fmt::format("COPY tokenpace_batch ({}) FROM STDIN", columns), rows);
  const Rows inserted = connection.run(fmt::format(
      "INSERT INTO tokenpace_records ({0}) SELECT {0} FROM tokenpace_batch ON CONFLICT DO NOTHING",
      columns));
  connection.run("TRUNCATE tokenpace_batch");
  return inserted.changes();
}

}  // namespace tokenpace::postgres
