#include "store/database.h"

#include <fmt/format.h>

#include <filesystem>

#include "core/error.h"
#include "core/json.h"
#include "store/schema.h"

namespace tokenpace {
namespace {

namespace fs = std::filesystem;
using sqlite::Statement;

constexpr std::string_view of_run = "run = (SELECT key FROM runs WHERE id = ?)";

// An absolute path is never one of SQLite's special names, such as ":memory:" or "file:…".
std::string with_folder_made(const std::string& path) {
  std::error_code error;
  const fs::path file = fs::absolute(path, error);
  if (!error) fs::create_directories(file.parent_path(), error);
  if (!error) return file;
  throw Error(
      fmt::format("cannot make the folder of the database {}: {}.", path,
                  errno_text(error.value())),
      "Name a file that you may write to, with --db or TOKENPACE_DB.",
      error == std::errc::no_space_on_device ? ExitStatus::no_result : ExitStatus::bad_input);
}

// "result, id, …", or as many question marks.
std::string record_columns(bool as_parameters) {
  std::vector<std::string> columns;
  const Record any;
  Record::fields(any, [&](std::string_view name, const auto& /*field*/) {
    columns.emplace_back(as_parameters ? "?" : name);
  });
  return join(columns, ", ");
}

template <class T>
void read_column(const sqlite::Connection& connection, const Statement& row, int index, T& field) {
  if (from_value(row.column(index), field)) return;
  throw Error(fmt::format("the database {} holds a value that makes no sense.", connection.path()),
              "Another program has changed it. Restore it, or delete that run.");
}

}  // namespace

std::string default_database_path(const Environment& environment) {
  if (auto path = environment("TOKENPACE_DB")) return *path;
  const auto data = environment("XDG_DATA_HOME");
  if (data && data->starts_with('/')) return *data + "/tokenpace/runs.db";
  if (const auto home = environment("HOME")) return *home + "/.local/share/tokenpace/runs.db";
  throw Error("there is no home folder to keep runs in.", "Name a file with --db or TOKENPACE_DB.");
}

void check_apart(const std::string& output_path, const std::string& database_path) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error).string();
  };
  const std::string output = resolved(output_path);
  const std::string database = resolved(database_path);
  const bool same = output == database || output == database + "-wal" ||
                    output == database + "-shm" || fs::equivalent(output, database, error);
  if (same && !output.empty()) {
    throw Error(fmt::format("{} is the database itself.", output_path),
                "Write the records to another file, such as records.jsonl.");
  }
}

Database::Database(const std::string& path) : connection_(with_folder_made(path)) {
  prepare_schema(connection_);
}

std::optional<Database> Database::open_existing(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error) && !error) return std::nullopt;
  return Database(path);
}

void Database::check_writable() const {
  connection_.write([this] { connection_.run("DELETE FROM runs WHERE key IS NULL"); });
}

void Database::save(const Run& run, std::span<const ResultInfo> results,
                    std::span<const Record> records, void (*breathe)()) {
  constexpr std::size_t records_in_a_breath = 32;
  connection_.write([&] {
    connection_.run("INSERT OR IGNORE INTO runs (id, source, started_at, tags) VALUES (?, ?, ?, ?)",
                    {run.id, run.source, to_value(run.started_at), to_json(run.tags)});
    Statement found(connection_, "SELECT key FROM runs WHERE id = ?", {run.id});
    found.step();
    const Value key = found.column(0);
    for (const ResultInfo& result : results) {
      connection_.run(
          "INSERT OR REPLACE INTO results (run, result, conditions, probes, notes, ending)"
          " VALUES (?, ?, ?, ?, ?, ?)",
          {key, result.index, to_json(result.conditions), to_json(result.probes),
           to_json(result.notes), to_value(result.ending)});
    }
    static const std::string sql = fmt::format("INSERT INTO records (run, {}) VALUES (?, {})",
                                               record_columns(false), record_columns(true));
    Statement insert(connection_, sql);
    for (std::size_t done = 0; const Record& record : records) {
      if (breathe != nullptr && ++done % records_in_a_breath == 0) breathe();
      insert.bind(key);
      Record::fields(record, [&](std::string_view /*name*/, const auto& field) {
        insert.bind(to_value(field));
      });
      insert.step();
    }
  });
}

void Database::remove(const std::string& run_id) {
  connection_.write([&] { connection_.run("DELETE FROM runs WHERE id = ?", {run_id}); });
}

std::vector<Run> Database::select_runs(std::string_view filter,
                                       std::initializer_list<Value> parameters) const {
  Statement row(connection_,
                fmt::format("SELECT id, source, started_at, tags FROM runs {}", filter),
                parameters);
  JsonParser parser;
  std::vector<Run> runs;
  while (row.step()) {
    Run& run = runs.emplace_back(Run{.id = row.text(0), .source = row.text(1)});
    read_column(connection_, row, 2, run.started_at);
    parser.parse(row.text(3)).for_each_member([&](std::string_view key, Json value) {
      run.tags.emplace(key, value.text());
    });
  }
  return runs;
}

std::vector<Run> Database::runs() const { return select_runs("ORDER BY key DESC", {}); }

std::optional<Run> Database::find(const std::string& id_or_last) const {
  const auto found = id_or_last == "last" ? select_runs("ORDER BY key DESC LIMIT 1", {})
                                          : select_runs("WHERE id = ?", {id_or_last});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<ResultInfo> Database::results(const std::string& run_id) const {
  Statement row(connection_,
                fmt::format("SELECT result, conditions, probes, notes, ending FROM results"
                            " WHERE {} ORDER BY result",
                            of_run),
                {run_id});
  JsonParser parser;
  std::vector<ResultInfo> results;
  while (row.step()) {
    ResultInfo& result = results.emplace_back(ResultInfo{.index = row.integer(0)});
    parser.parse(row.text(1)).read_fields(result.conditions);
    parser.parse(row.text(2)).read_fields(result.probes);
    parser.parse(row.text(3)).for_each_item([&](Json note) {
      note.read_fields(result.notes.emplace_back());
    });
    read_column(connection_, row, 4, result.ending);
  }
  return results;
}

Database::Counts Database::counts(const std::string& run_id) const {
  Statement row(connection_,
                fmt::format("SELECT count(*), sum(status NOT IN ('ok', 'cancelled')) FROM records"
                            " WHERE {} AND NOT warmup",
                            of_run),
                {run_id});
  row.step();
  return {.requests = row.integer(0), .failed = row.integer(1)};
}

void Database::for_each_record(const std::string& run_id, std::int64_t result,
                               const std::function<void(const Record&)>& visit) const {
  Statement row(connection_,
                fmt::format("SELECT {} FROM records WHERE {} AND result = ? ORDER BY id",
                            record_columns(false), of_run),
                {run_id, result});
  Record record;
  while (row.step()) {
    int index = 0;
    Record::fields(record, [&](std::string_view /*name*/, auto& field) {
      read_column(connection_, row, index++, field);
    });
    visit(record);
  }
}

}  // namespace tokenpace
