#include "store/sqlite/record_rows.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>

#include "base/text.h"

namespace tokenpace::sqlite {
namespace {

using Cell = Gathered::Cell;

template <class T>
bool from_cell(const Cell& cell, std::string_view all_text, T& field) {
  if constexpr (std::is_arithmetic_v<T>) {
    const bool real = std::is_floating_point_v<T> && cell.kind == Cell::Kind::real;
    if (!real && cell.kind != Cell::Kind::integer) return false;
    field = real ? static_cast<T>(cell.real) : static_cast<T>(cell.integer);
    return true;
  } else {
    if (cell.kind != Cell::Kind::text) return false;
    const std::string_view text = all_text.substr(cell.integer, cell.size);
    if constexpr (std::is_same_v<T, std::string>) {
      field = text;
      return true;
    } else {
      std::optional<T> read;
      if constexpr (std::is_enum_v<T>) {
        read = enum_named<T>(text);
      } else {
        read = parse_time(text);
      }
      field = read.value_or(field);
      return read.has_value();
    }
  }
}

template <class T>
bool from_cell(const Cell& cell, std::string_view all_text, std::optional<T>& field) {
  if (cell.kind != Cell::Kind::null)
    return from_cell(cell, all_text, field ? *field : field.emplace());
  field.reset();
  return true;
}

template <class T>
void bind_field(Statement& insert, const T& field) {
  if constexpr (std::is_enum_v<T>) {
    insert.bind_lasting(name_of(field));
  } else if constexpr (std::is_same_v<T, std::string>) {
    insert.bind_lasting(field);
  } else if constexpr (std::is_integral_v<T>) {
    insert.bind_integer(field);
  } else {
    insert.bind(to_value(field));
  }
}

template <class T>
void bind_field(Statement& insert, const std::optional<T>& field) {
  if (field) {
    bind_field(insert, *field);
  } else {
    insert.bind(Value{});
  }
}

bool has_value(const auto& /*field*/) { return true; }

template <class T>
bool has_value(const std::optional<T>& field) {
  return field.has_value();
}

}  // namespace

Error invalid_value(const Connection& connection) {
  return {fmt::format("the database {} holds a value that makes no sense.", connection.path()),
          "Another program has changed it. Restore it, or delete that run."};
}

void select_records(const Connection& connection, const std::vector<std::string_view>& only,
                    std::string_view rest, std::initializer_list<Value> parameters,
                    const std::function<void(const Record&)>& visit) {
  Record record;
  std::vector<std::string> columns;
  std::vector<std::function<bool(const Cell&, std::string_view)>> setters;
  Record::fields(record, [&](std::string_view name, auto& field) {
    if (!only.empty() && std::ranges::count(only, name) == 0) return;
    columns.emplace_back(name);
    setters.emplace_back(
        [&field](const Cell& cell, std::string_view text) { return from_cell(cell, text, field); });
  });
  // The index gives the order, so rows are gathered in it.
  Statement rows(connection,
                 fmt::format("SELECT gather(?, {}) FROM {}", join(columns, ", "), rest));
  Gathered filling;
  Gathered full;
  rows.bind(filling);
  for (const Value& parameter : parameters) rows.bind(parameter);
  // A thread that lives for a few milliseconds is never moved to an idle core, so a long scan
  // takes large batches, and a short one no thread.
  std::size_t cells_so_far = 0;
  const auto is_long = [&] { return cells_so_far > 1'500'000; };
  const auto fill = [&] {
    const std::size_t batch_cells = is_long() ? 2'000'000 : 20'000;
    constexpr std::size_t batch_bytes = std::size_t{8} << 20U;  // a task's stages may be long
    cells_so_far += batch_cells;
    filling.cells.clear();
    filling.text.clear();
    while (filling.cells.size() < batch_cells && filling.text.size() < batch_bytes) {
      if (!rows.step()) return false;
    }
    return true;
  };
  // SQLite reads the next batch while this thread visits the previous one.
  for (bool more = fill();;) {
    std::swap(filling, full);
    std::future<bool> next =
        more ? std::async(is_long() ? std::launch::async : std::launch::deferred, fill)
             : std::future<bool>();
    for (auto cell = full.cells.begin(); cell != full.cells.end();) {
      for (const auto& set : setters) {
        if (!set(*cell++, full.text)) throw invalid_value(connection);
      }
      visit(record);
    }
    if (!more) return;
    more = next.get();
  }
}

RecordInserter::RecordInserter(const Connection& connection, std::string_view on_conflict)
    : connection_(connection), on_conflict_(on_conflict), used_(field_names<Record>().size()) {}

void RecordInserter::note_columns(std::span<const Record> records) {
  bool more = false;
  for (const Record& record : records) {
    Record::fields(record,
                   [&, used = used_.data()](std::string_view /*name*/, const auto& field) mutable {
                     if (*used == 0 && has_value(field)) {
                       *used = 1;
                       more = true;
                     }
                     ++used;
                   });
  }
  if (!more) return;
  one_row_.reset();
  several_rows_.reset();
}

// With FAIL, SQLite keeps no journal to undo the statement.
std::string RecordInserter::sql_for(std::size_t rows) const {
  std::string columns = "run";
  std::string row = "(?";
  for (auto used = used_.begin(); const std::string_view name : field_names<Record>()) {
    if (*used++ == 0) continue;
    columns.append(", ").append(name);
    row += ", ?";
  }
  return fmt::format("INSERT OR FAIL INTO records ({}) VALUES {} {}", columns,
                     fmt::join(std::vector(rows, row + ")"), ", "), on_conflict_);
}

void RecordInserter::insert(std::int64_t run_key, std::span<const Record> records) {
  while (!records.empty()) {
    const std::size_t rows = records.size() >= rows_at_once ? rows_at_once : 1;
    note_columns(records.first(rows));
    std::optional<Statement>& kept = rows > 1 ? several_rows_ : one_row_;
    // One that throws is not used again.
    Statement insert = kept ? std::move(*kept) : Statement(connection_, sql_for(rows));
    kept.reset();
    for (const Record& record : records.first(rows)) {
      insert.bind_integer(run_key);
      Record::fields(
          record, [&, used = used_.data()](std::string_view /*name*/, const auto& field) mutable {
            if (*used++ != 0) bind_field(insert, field);
          });
    }
    insert.step();
    kept.emplace(std::move(insert));
    records = records.subspan(rows);
  }
}

}  // namespace tokenpace::sqlite
