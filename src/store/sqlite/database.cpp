#include "store/sqlite/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <utility>

#include "base/json.h"
#include "model/annotations.h"
#include "store/sqlite/database_file.h"
#include "store/sqlite/record_rows.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/segments.h"

namespace tokenpace::sqlite {
namespace {

template <class T>
void read_column(const Connection& connection, const Statement& row, int index, T& field) {
  if (!from_value(row.column(index), field)) throw invalid_value(connection);
}

std::vector<std::string> texts_of(Statement rows) {
  std::vector<std::string> texts;
  while (rows.step()) texts.push_back(rows.text(0));
  return texts;
}

// Returns its key.
std::int64_t add_run(const Connection& connection, const Run& run) {
  connection.run(
      "INSERT OR IGNORE INTO runs (id, source, started_at, tags, command) VALUES (?, ?, ?, ?, ?)",
      {run.id, run.source, to_value(run.started_at), to_json(run.tags), to_value(run.command)});
  Statement found(connection, "SELECT key FROM runs WHERE id = ?", {run.id});
  found.step();
  return found.integer(0);
}

// `only_if` is a condition on the row that is there, if one is.
void put_result(const Connection& connection, const Value& key, const ResultInfo& result,
                std::string_view only_if = "true") {
  connection.run(fmt::format("INSERT INTO results (run, result, conditions, probes, notes, ending)"
                             " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE"
                             " SET conditions = ?3, probes = ?4, notes = ?5, ending = ?6 WHERE {}",
                             only_if),
                 {key, result.index, to_json(result.conditions), fields_json(result.probes),
                  to_json(result.notes), to_value(result.ending)});
}

class SqliteDatabase final : public store::Database {
 public:
  explicit SqliteDatabase(Connection connection) : connection_(std::move(connection)) {
    prepare_schema(connection_);
    files_ = std::make_unique<DatabaseFiles>(connection_.path());
  }

  [[nodiscard]] bool replaced() const override { return files_->replaced(); }

  std::unique_ptr<Database> reopen_if_replaced() override {
    if (!replaced()) return nullptr;
    // A file that was renamed keeps what was written to it.
    connection_.try_checkpoint();
    files_->remove_orphaned_log();
    auto other = std::make_unique<SqliteDatabase>(Connection(connection_.path()));
    inserter_.reset();
    std::swap(connection_, other->connection_);
    std::swap(files_, other->files_);
    return other;
  }

  void transaction(const std::function<void()>& work) override { connection_.write(work); }

  void forbid_writes() { connection_.run_script("PRAGMA query_only=ON"); }

  void check_writable() override {
    connection_.write([this] { connection_.run("DELETE FROM runs WHERE key IS NULL"); });
  }

  void save(const Run& run, std::span<const ResultInfo> results, std::span<const Record> records,
            void (*yield)()) override {
    constexpr std::size_t records_between_yields = 2 * RecordInserter::rows_at_once;
    connection_.write([&] {
      const std::int64_t key = add_run(connection_, run);
      for (const ResultInfo& result : results) put_result(connection_, key, result);
      segments_.outdate(key, records);
      if (!inserter_) inserter_.emplace(connection_, "");
      while (!records.empty()) {
        const auto next = records.first(std::min(records.size(), records_between_yields));
        std::size_t done = std::ranges::find_if(next, &Record::withdrawn) - next.begin();
        inserter_->insert(key, next.first(done));
        if (done < next.size()) withdraw(key, next[done++]);
        records = records.subspan(done);
        if (yield != nullptr && done == records_between_yields) yield();
      }
    });
  }

  std::int64_t copy_from(const Database& other, const Run& run,
                         std::span<const ResultInfo> results) override {
    std::int64_t added = 0;
    connection_.write([&] {
      const std::int64_t key = add_run(connection_, run);
      RecordInserter inserter(connection_, "ON CONFLICT DO NOTHING");
      for (const ResultInfo& result : results) {
        const std::int64_t before = added;
        other.for_each_record(run.id, result.index, [&](const Record& record) {
          inserter.insert(key, {&record, 1});
          added += connection_.changes();
        });
        put_result(connection_, key, result, added > before ? "ending = 'unfinished'" : "false");
      }
      if (added > 0) connection_.run("DELETE FROM segments WHERE run = ?", {key});
    });
    return added;
  }

  void remove(const std::string& run_id) override {
    connection_.write([&] { connection_.run("DELETE FROM runs WHERE id = ?", {run_id}); });
  }

  [[nodiscard]] std::vector<Run> runs() const override {
    return select_runs("ORDER BY key DESC", {});
  }

  [[nodiscard]] std::optional<Run> find(const std::string& id_or_last) const override {
    const auto found = id_or_last == "last" ? select_runs("ORDER BY key DESC LIMIT 1", {})
                                            : select_runs("WHERE id = ?", {id_or_last});
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  [[nodiscard]] std::vector<ResultInfo> results(const std::string& run_id) const override {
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

  [[nodiscard]] Counts counts(const std::string& run_id) const override {
    Statement row(
        connection_,
        fmt::format(
            "SELECT count(*), sum(failed), sum(traced), sum(traced AND failed) FROM (SELECT "
            "status NOT IN ('ok', 'cancelled') AS failed, api IN ('task', 'pipeline') AND "
            "trace_id NOT NULL AS traced FROM records WHERE {} AND NOT warmup)",
            of_run),
        {run_id});
    row.step();
    return {row.integer(0), row.integer(1), row.integer(2), row.integer(3)};
  }

  [[nodiscard]] std::int64_t last_id(const std::string& run_id) const override {
    Statement row(connection_,
                  fmt::format("SELECT max((SELECT max(id) FROM records WHERE run = results.run AND "
                              "result = results.result))"
                              " FROM results WHERE {}",
                              of_run),
                  {run_id});
    row.step();
    return row.integer(0);
  }

  [[nodiscard]] std::set<std::string> request_tag_names(const std::string& run_id,
                                                        std::string_view wanted) const override {
    Statement row(
        connection_,
        fmt::format("SELECT request_tags FROM records WHERE {} AND request_tags NOT NULL", of_run),
        {run_id});
    std::set<std::string> names;
    while (row.step()) {
      for (const auto& [name, value] : with_request_tags({}, row.text(0))) {
        if (names.size() < most_tag_names || contains(wanted, name)) names.insert(name);
      }
    }
    return names;
  }

  void for_each_record(const std::string& run_id, std::int64_t result,
                       const std::function<void(const Record&)>& visit,
                       const store::Scan& scan) const override {
    select_records(connection_, scan.only,
                   fmt::format("records WHERE {} AND result = ? AND id >= ? ORDER BY id", of_run),
                   {run_id, result, scan.from_id}, visit);
  }

  void for_each_in_run(const std::string& run_id, const store::RunScan& scan,
                       const std::function<void(const Record&)>& visit) const override {
    if (scan.keys.empty()) {
      if (scan.last_id < scan.first_id) return;
      select_records(connection_, scan.only,
                     fmt::format("records WHERE {} AND id BETWEEN ? AND ?", of_any_result),
                     {run_id, scan.first_id, scan.last_id}, visit);
      return;
    }
    std::map<std::int64_t, std::vector<std::int64_t>> ids;  // by result
    for (const auto& [result, id] : scan.keys) ids[result].push_back(id);
    for (const auto& [result, own] : ids)
      select_records(
          connection_, scan.only,
          fmt::format("records WHERE {} AND result = ? AND id IN (SELECT value FROM json_each(?))",
                      of_run),
          {run_id, result, fmt::format("[{}]", fmt::join(own, ","))}, visit);
  }

  [[nodiscard]] std::vector<store::Located> locate(const store::IdSearch& search) const override {
    return segments_.locate(search);
  }
  store::Segments& segments() override { return segments_; }

  [[nodiscard]] std::optional<Record> last_record(const std::string& run_id, std::int64_t result,
                                                  std::int64_t back) const override {
    std::optional<Record> last;
    select_records(
        connection_, {},
        fmt::format("records WHERE {0} AND result = ? AND id = (SELECT id FROM records WHERE {0} "
                    "AND result = ? ORDER BY id DESC LIMIT 1 OFFSET ?)",
                    of_run),
        {run_id, result, run_id, result, back}, [&](const Record& record) { last = record; });
    return last;
  }

  void set_retention(const std::string& run_id, std::optional<Duration> retention) override {
    connection_.run("UPDATE runs SET retention_ms = ?1 WHERE id = ?2 AND retention_ms IS NOT ?1",
                    {retention ? Value{to_ms(*retention)} : Value{}, run_id});
  }

  std::int64_t prune_expired(const std::string& own, WallTime at) override {
    constexpr std::int64_t rows_at_once = 2'000;
    struct Due {
      Value run, result, before;
    };
    std::vector<Due> due;
    Statement rows(
        connection_,
        "SELECT key, result, retention_ms, started_at FROM runs LEFT JOIN results ON run = key"
        " WHERE retention_ms IS NOT NULL");
    while (rows.step()) {
      double ms = 0;
      from_value(rows.column(2), ms);
      const std::string before =
          format_time(at - std::chrono::floor<WallTime::duration>(from_ms(ms)));
      if (rows.text(3) < before) due.push_back({rows.column(0), rows.column(1), before});
    }
    std::int64_t pruned = 0;
    for (const auto& [run, result, before] : due) {
      connection_.run(
          "DELETE FROM records WHERE started_at < ? AND rowid IN"
          " (SELECT rowid FROM records WHERE run = ? AND result = ? ORDER BY id LIMIT ?)",
          {before, run, result, rows_at_once});
      pruned += connection_.changes();
      connection_.run(
          "DELETE FROM runs WHERE key = ?1 AND id != ?2 AND NOT EXISTS (SELECT 1 FROM records "
          "WHERE "
          "run = ?1)",
          {run, own});
      if (pruned >= 5 * rows_at_once) break;
    }
    return pruned;
  }

  void prune(const std::string& run_id, WallTime before) override {
    connection_.write([&] {
      connection_.run(fmt::format("DELETE FROM alerts WHERE {} AND at < ? AND NOT pending", of_run),
                      {run_id, to_value(before)});
      connection_.run(fmt::format("DELETE FROM records WHERE {} AND started_at < ?", of_run),
                      {run_id, to_value(before)});
    });
  }

  bool try_lock(const std::string& run_id) override {
    return files_->try_lock(std::stoll(run_id, nullptr, 16));
  }

  void save_state(const std::string& run_id, const std::string& name,
                  const std::string& json) override {
    connection_.run("INSERT OR REPLACE INTO watch_state SELECT key, ?, ? FROM runs WHERE id = ?",
                    {name, json, run_id});
  }

  [[nodiscard]] std::string state(const std::string& run_id,
                                  const std::string& name) const override {
    Statement row(connection_,
                  fmt::format("SELECT value FROM watch_state WHERE {} AND name = ?", of_run),
                  {run_id, name});
    return row.step() ? row.text(0) : "";
  }

  [[nodiscard]] std::vector<std::string> state_names(const std::string& run_id) const override {
    return texts_of(
        {connection_, fmt::format("SELECT name FROM watch_state WHERE {}", of_run), {run_id}});
  }

  [[nodiscard]] std::vector<std::string> states_of_other_runs(
      const std::string& run_id, const std::string& name) const override {
    return texts_of(
        {connection_,
         "SELECT value FROM watch_state JOIN runs ON run = key WHERE id != ? AND name = ?",
         {run_id, name}});
  }

  void save_command(const Run& run) override {
    connection_.run("UPDATE runs SET command = ?1 WHERE id = ?2 AND command IS NOT ?1",
                    {to_value(run.command), run.id});
  }

  void save_alert(const std::string& run_id, const store::StoredAlert& alert) override {
    connection_.run(
        "INSERT INTO alerts SELECT key, ?1, ?2, ?3, ?4 FROM runs WHERE id = ?5 ON CONFLICT DO "
        "UPDATE "
        "SET pending = ?4",
        {alert.id, to_value(alert.at), alert.json, alert.pending, run_id});
  }

  [[nodiscard]] std::vector<store::StoredAlert> alerts(const std::string& run_id,
                                                       std::int64_t newest) const override {
    Statement row(
        connection_,
        fmt::format(
            "SELECT id, at, alert, pending FROM alerts WHERE {0} AND (pending OR rowid IN"
            " (SELECT rowid FROM alerts WHERE {0} ORDER BY rowid DESC LIMIT ?)) ORDER BY rowid",
            of_run),
        {run_id, run_id, newest});
    std::vector<store::StoredAlert> all;
    while (row.step())
      all.push_back({row.text(0), parse_time(row.text(1)).value_or(WallTime{}), row.text(2),
                     row.integer(3) != 0});
    return all;
  }

 private:
  void withdraw(std::int64_t run_key, const Record& record) const {
    connection_.run("DELETE FROM records WHERE run = ? AND result = ? AND id = ?",
                    {run_key, record.result, record.id});
  }

  [[nodiscard]] std::vector<Run> select_runs(std::string_view filter,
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

  Connection connection_;
  SqliteSegments segments_{connection_};
  std::unique_ptr<DatabaseFiles> files_;
  std::optional<RecordInserter> inserter_;
};

}  // namespace

std::unique_ptr<store::Database> open(const std::string& path) {
  return std::make_unique<SqliteDatabase>(Connection(path.empty() ? "." : path));
}

std::unique_ptr<store::Database> open_existing(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return nullptr;
  auto file = Connection::to_existing(std::filesystem::absolute(path, error));
  if (!file.read_only() || !needs_migration(file))
    return std::make_unique<SqliteDatabase>(std::move(file));
  Connection scratch("");
  file.copy_to(scratch);
  auto copy = std::make_unique<SqliteDatabase>(std::move(scratch));
  copy->forbid_writes();
  return copy;
}

std::unique_ptr<store::Database> temporary() {
  return std::make_unique<SqliteDatabase>(Connection(""));
}

}  // namespace tokenpace::sqlite
