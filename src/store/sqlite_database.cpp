#include "store/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include <algorithm>
#include <utility>
#include "base/error.h"
#include "base/json.h"
#include "model/annotations.h"
#include "store/record_rows.h"
#include "store/schema.h"

namespace tokenpace::store {
namespace {

namespace fs = std::filesystem;
using sqlite::Statement;

template <class T>
void read_column(const sqlite::Connection& connection, const Statement& row, int index, T& field) {
  if (!from_value(row.column(index), field)) throw senseless(connection);
}

sqlite::Connection with_schema(sqlite::Connection connection) {
  prepare_schema(connection);
  return connection;
}

// Returns its key.
Value add_run(const sqlite::Connection& connection, const Run& run) {
  connection.run(
      "INSERT OR IGNORE INTO runs (id, source, started_at, tags, command) VALUES (?, ?, ?, ?, ?)",
      {run.id, run.source, to_value(run.started_at), to_json(run.tags), to_value(run.command)});
  Statement found(connection, "SELECT key FROM runs WHERE id = ?", {run.id});
  found.step();
  return found.column(0);
}

// `only_if` is a condition on the row that is there, if one is.
void put_result(const sqlite::Connection& connection, const Value& key, const ResultInfo& result,
                std::string_view only_if = "true") {
  connection.run(fmt::format("INSERT INTO results (run, result, conditions, probes, notes, ending)"
                             " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE"
                             " SET conditions = ?3, probes = ?4, notes = ?5, ending = ?6 WHERE {}",
                             only_if),
                 {key, result.index, to_json(result.conditions), to_json(result.probes),
                  to_json(result.notes), to_value(result.ending)});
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
    throw Error(fmt::format("{} is the database itself.", output_path), "Write to another file.");
  }
}

Database::Database(sqlite::Connection connection)
    : connection_(with_schema(std::move(connection))), files_(connection_.path()) {}

Database::Database(const std::string& path)
    : Database(sqlite::Connection(path.empty() ? "." : path)) {}

Database Database::temporary() { return Database(sqlite::Connection("")); }

std::optional<Database> Database::open_existing(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error) && !error) return std::nullopt;
  auto file = sqlite::Connection::to_existing(fs::absolute(path, error));
  if (!file.read_only() || !needs_migration(file)) return Database(std::move(file));
  sqlite::Connection scratch("");
  file.copy_to(scratch);
  Database copy(std::move(scratch));
  copy.connection_.run_script("PRAGMA query_only=ON");
  return copy;
}

std::optional<Database> Database::reopen_if_replaced() {
  if (!replaced()) return std::nullopt;
  // A file that was renamed keeps what was written to it.
  connection_.try_checkpoint();
  files_.remove_orphaned_log();
  return std::exchange(*this, Database(connection_.path()));
}

void Database::check_writable() const {
  connection_.write([this] { connection_.run("DELETE FROM runs WHERE key IS NULL"); });
}

void Database::save(const Run& run, std::span<const ResultInfo> results,
                    std::span<const Record> records, void (*yield)()) {
  constexpr std::size_t records_between_yields = 32;
  connection_.write([&] {
    const Value key = add_run(connection_, run);
    for (const ResultInfo& result : results) put_result(connection_, key, result);
    static const std::string sql = insert_sql("");
    Statement insert(connection_, sql);
    for (std::size_t done = 0; const Record& record : records) {
      if (yield != nullptr && ++done % records_between_yields == 0) yield();
      insert_record(insert, key, record);
    }
  });
}

std::int64_t Database::take_in(const Database& other, const Run& run,
                               std::span<const ResultInfo> results) {
  std::int64_t added = 0;
  connection_.write([&] {
    const Value key = add_run(connection_, run);
    Statement insert(connection_, insert_sql("ON CONFLICT DO NOTHING"));
    for (const ResultInfo& result : results) {
      const std::int64_t before = added;
      other.for_each_record(run.id, result.index, [&](const Record& record) {
        insert_record(insert, key, record);
        added += connection_.changes();
      });
      put_result(connection_, key, result, added > before ? "ending = 'unfinished'" : "false");
    }
  });
  return added;
}

void Database::remove(const std::string& run_id) {
  connection_.write([&] { connection_.run("DELETE FROM runs WHERE id = ?", {run_id}); });
}

std::vector<Run> Database::select_runs(std::string_view filter,
                                       std::initializer_list<Value> parameters) const {
  Statement row(connection_,
                fmt::format("SELECT id, source, started_at, tags, command FROM runs {}", filter),
                parameters);
  JsonParser parser;
  std::vector<Run> runs;
  while (row.step()) {
    Run& run = runs.emplace_back(Run{.id = row.text(0), .source = row.text(1)});
    read_column(connection_, row, 2, run.started_at);
    run.tags = tags_in(parser.parse(row.text(3)));
    read_column(connection_, row, 4, run.command);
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
    result.conditions = conditions_in(parser.parse(row.text(1)));
    parser.parse(row.text(2)).read_fields(result.probes);
    result.notes = warnings_in(parser.parse(row.text(3)));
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

std::int64_t Database::last_id(const std::string& run_id) const {
  Statement row(connection_,
                fmt::format("SELECT max((SELECT max(id) FROM records WHERE run = results.run AND "
                            "result = results.result))"
                            " FROM results WHERE {}",
                            of_run),
                {run_id});
  row.step();
  return row.integer(0);
}

std::set<std::string> Database::request_tag_names(const std::string& run_id,
                                                  std::string_view wanted) const {
  constexpr std::size_t most = 1'000;
  Statement row(
      connection_,
      fmt::format("SELECT request_tags FROM records WHERE {} AND request_tags NOT NULL", of_run),
      {run_id});
  std::set<std::string> names;
  while (row.step()) {
    for (const auto& [name, value] : with_request_tags({}, row.text(0))) {
      if (names.size() < most || contains(wanted, name)) names.insert(name);
    }
  }
  return names;
}

void Database::for_each_record(const std::string& run_id, std::int64_t result,
                               const std::function<void(const Record&)>& visit,
                               const Scan& scan) const {
  if (!scan.ids.empty()) {
    select_records(connection_, scan.only,
                   "AND id IN (SELECT value FROM json_each(?) WHERE value >= ?) ORDER BY id",
                   {run_id, result, fmt::format("[{}]", fmt::join(scan.ids, ",")), scan.from_id},
                   visit);
    return;
  }
  select_records(connection_, scan.only, "AND id >= ? ORDER BY id", {run_id, result, scan.from_id},
                 visit);
}

std::optional<Record> Database::last_record(const std::string& run_id, std::int64_t result,
                                            std::int64_t back) const {
  std::optional<Record> last;
  select_records(connection_, {},
                 fmt::format("AND id = (SELECT id FROM records WHERE {} AND result = ? ORDER BY id "
                             "DESC LIMIT 1 OFFSET ?)",
                             of_run),
                 {run_id, result, run_id, result, back},
                 [&](const Record& record) { last = record; });
  return last;
}

}  // namespace tokenpace::store
