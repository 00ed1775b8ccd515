#include "store/postgres/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/lists.h"
#include "model/source.h"
#include "store/postgres/record_rows.h"
#include "store/postgres/schema.h"
#include "store/postgres/segments.h"

namespace tokenpace::postgres {
namespace {

constexpr std::size_t records_at_once = 5'000;

std::vector<std::string> first_column_of(const Rows& rows) {
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) texts.push_back(rows.text(row, 0));
  return texts;
}

std::string of_a_result(std::string_view rest) {
  return fmt::format("tokenpace_records WHERE {} AND result = $2 {}", of_run, rest);
}

class PostgresDatabase final : public store::Database {
 public:
  explicit PostgresDatabase(Connection connection) : connection_(std::move(connection)) {
    prepare_schema(connection_);
  }

  [[nodiscard]] bool replaced() const override { return false; }
  std::unique_ptr<Database> reopen_if_replaced() override { return nullptr; }

  void transaction(const std::function<void()>& work) override { connection_.transaction(work); }
  void check_writable() override { connection_.run("DELETE FROM tokenpace_runs WHERE false"); }

  void save(const Run& run, std::span<const ResultInfo> results, std::span<const Record> records,
            void (* /*yield*/)()) override {
    connection_.transaction([&] {
      const RunRow row = add_run(run);
      for (const ResultInfo& result : results) put_result(row, result);
      if (made_by(run, Source::serve)) segments_.outdate(row.key, records);
      for (std::size_t done = 0; done < records.size(); done += records_at_once)
        write_records(connection_, row,
                      records.subspan(done, std::min(records_at_once, records.size() - done)));
    });
  }

  std::int64_t copy_from(const Database& other, const Run& run,
                         std::span<const ResultInfo> results) override {
    std::int64_t added = 0;
    connection_.transaction([&] {
      const RunRow row = add_run(run);
      for (const ResultInfo& result : results) {
        const std::int64_t before = added;
        std::vector<Record> some;
        const auto write = [&] {
          added += write_records(connection_, row, std::exchange(some, {}));
        };
        other.for_each_record(run.id, result.index, [&](const Record& record) {
          some.push_back(record);
          if (some.size() == records_at_once) write();
        });
        write();
        put_result(row, result, added > before ? "stored.ending = 'unfinished'" : "false");
      }
      if (added > 0) connection_.run("DELETE FROM tokenpace_segments WHERE run = $1", {row.key});
    });
    return added;
  }

  void remove(const std::string& run_id) override {
    connection_.without_hurry([&] {
      connection_.transaction([&] {
        connection_.run("SELECT FROM tokenpace_runs WHERE id = $1 FOR UPDATE", {run_id});
        connection_.run(fmt::format("DELETE FROM tokenpace_records WHERE {}", of_run), {run_id});
        connection_.run("DELETE FROM tokenpace_runs WHERE id = $1", {run_id});
      });
    });
  }

  [[nodiscard]] std::vector<Run> runs() const override {
    return select_runs("ORDER BY key DESC", {});
  }

  [[nodiscard]] std::optional<Run> find(const std::string& id_or_last) const override {
    const auto found = id_or_last == "last" ? select_runs("ORDER BY key DESC LIMIT 1", {})
                                            : select_runs("WHERE id = $1", {id_or_last});
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  [[nodiscard]] std::vector<ResultInfo> results(const std::string& run_id) const override {
    const Rows rows = connection_.run(
        fmt::format("SELECT result, conditions, probes, notes, ending FROM tokenpace_results"
                    " WHERE {} ORDER BY result",
                    of_run),
        {run_id});
    JsonParser parser;
    std::vector<ResultInfo> results;
    for (int row = 0; row < rows.size(); ++row) {
      ResultInfo& result = results.emplace_back(ResultInfo{.index = rows.integer(row, 0)});
      result.conditions = conditions_in(parser.parse(rows.text(row, 1)));
      parser.parse(rows.text(row, 2)).read_fields(result.probes);
      result.notes = warnings_in(parser.parse(rows.text(row, 3)));
      if (!from_value(rows.text(row, 4), result.ending)) throw invalid_value(connection_);
    }
    return results;
  }

  [[nodiscard]] Counts counts(const std::string& run_id) const override {
    const Rows rows = connection_.run(
        fmt::format(
            "SELECT count(*), sum(failed::int), sum(traced::int), sum((traced AND "
            "failed)::int) FROM (SELECT status NOT IN ('ok', 'cancelled') AS failed, api IN "
            "('task', 'pipeline') AND trace_id IS NOT NULL AS traced FROM "
            "tokenpace_records WHERE {} AND NOT warmup) AS counted",
            of_run),
        {run_id});
    return {rows.integer(0, 0), rows.integer(0, 1), rows.integer(0, 2), rows.integer(0, 3)};
  }

  [[nodiscard]] std::int64_t last_id(const std::string& run_id) const override {
    return connection_
        .run(
            fmt::format("SELECT max((SELECT max(id) FROM tokenpace_records WHERE run = own.run AND "
                        "result = own.result)) FROM tokenpace_results AS own WHERE {}",
                        of_run),
            {run_id})
        .integer(0, 0);
  }

  [[nodiscard]] std::set<std::string> request_tag_names(const std::string& run_id,
                                                        std::string_view wanted) const override {
    const std::vector<std::string> names = first_column_of(connection_.run(
        fmt::format("SELECT name FROM (SELECT name, row_number() OVER (ORDER BY min(id)) AS place "
                    "FROM tokenpace_records, unnest(string_to_array(request_tags, ',')) AS tag, "
                    "split_part(tag, '=', 1) AS name WHERE {} GROUP BY name) AS names "
                    "WHERE place <= $2 OR strpos($3, name) > 0",
                    of_run),
        {run_id, std::int64_t{most_tag_names}, std::string(wanted)}));
    return {names.begin(), names.end()};
  }

  void for_each_record(const std::string& run_id, std::int64_t result,
                       const std::function<void(const Record&)>& visit,
                       const store::Scan& scan) const override {
    select_records(connection_, scan.only, of_a_result("AND id >= $3 ORDER BY id"),
                   {run_id, result, scan.from_id}, visit);
  }

  void for_each_in_run(const std::string& run_id, const store::RunScan& scan,
                       const std::function<void(const Record&)>& visit) const override {
    if (scan.keys.empty()) {
      if (scan.last_id < scan.first_id) return;
      select_records(
          connection_, scan.only,
          fmt::format("tokenpace_records WHERE {} AND id BETWEEN $2 AND $3", of_any_result),
          {run_id, scan.first_id, scan.last_id}, visit);
      return;
    }
    // The limit keeps the planner from reading the whole run, and stops at the first partition.
    select_records(
        connection_, scan.only,
        fmt::format("unnest($2::bigint[], $3::bigint[]) AS wanted (its_result, its_id), LATERAL "
                    "(SELECT * FROM tokenpace_records WHERE {} AND result = its_result AND id = "
                    "its_id LIMIT 1) AS found",
                    of_run),
        {run_id, array_text(map_to_vector(scan.keys, &store::RecordKey::result)),
         array_text(map_to_vector(scan.keys, &store::RecordKey::id))},
        visit);
  }

  [[nodiscard]] std::vector<store::Located> locate(const store::IdSearch& search) const override {
    const auto has_it = [](const char* id) {
      return fmt::format("({0} = $1 AND hashtextextended({0}, 0) = hashtextextended($1, 0))", id);
    };
    std::string runs;
    JsonWriter(runs).begin_object().texts("runs", search.runs).end_object();
    // With plain "run", the planner may read whole runs.
    const Rows rows = connection_.run(
        fmt::format(
            "SELECT (SELECT id FROM tokenpace_runs WHERE key = run), result, id FROM "
            "tokenpace_records WHERE ({} OR {} OR {}) AND run + 0 = ANY(ARRAY(SELECT key FROM "
            "tokenpace_runs WHERE $2::jsonb -> 'runs' ? id)) AND ($3::text IS NULL OR tenant = $3) "
            "LIMIT $4",
            has_it("request_id"), has_it("response_id"), has_it("trace_id")),
        {search.id, runs, to_value(search.tenant), search.most});
    std::vector<store::Located> found;
    found.reserve(rows.size());
    for (int row = 0; row < rows.size(); ++row)
      found.push_back({rows.text(row, 0), {rows.integer(row, 1), rows.integer(row, 2)}});
    return found;
  }
  store::Segments& segments() override { return segments_; }

  [[nodiscard]] std::optional<Record> last_record(const std::string& run_id, std::int64_t result,
                                                  std::int64_t back) const override {
    std::optional<Record> last;
    select_records(connection_, {}, of_a_result("ORDER BY id DESC LIMIT 1 OFFSET $3"),
                   {run_id, result, back}, [&](const Record& record) { last = record; });
    return last;
  }

  void set_retention(const std::string& run_id, std::optional<Duration> retention) override {
    connection_.run(
        "UPDATE tokenpace_runs SET retention_ms = $2"
        " WHERE id = $1 AND retention_ms IS DISTINCT FROM $2",
        {run_id, retention ? Value{std::int64_t{*retention / 1ms}} : Value{}});
  }

  std::int64_t prune_expired(const std::string& own, WallTime at) override {
    const Rows due = connection_.run(
        "SELECT key, result, $1::timestamptz - retention_ms * interval '1 ms' FROM tokenpace_runs"
        " JOIN tokenpace_results ON run = key WHERE retention_ms < $2"
        " AND started_at < $1::timestamptz - retention_ms * interval '1 ms'",
        {to_value(at), std::int64_t{least_partitioned_retention / 1ms}});
    std::int64_t pruned = 0;
    for (int row = 0; row < due.size(); ++row) {
      pruned +=
          connection_
              .run(
                  "DELETE FROM tokenpace_records WHERE run = $1 AND result = $2"
                  " AND started_at < $3 AND id = ANY(ARRAY(SELECT id FROM tokenpace_records"
                  " WHERE run = $1 AND result = $2 ORDER BY id LIMIT 2000))",
                  {due.integer(row, 0), due.integer(row, 1), to_value(time_in(due.text(row, 2)))})
              .changes();
    }
    drop_partitions_before(connection_, day_text(at));
    // One that is being written to is locked.
    connection_.run(
        "DELETE FROM tokenpace_runs WHERE key IN (SELECT key FROM tokenpace_runs WHERE id != $2"
        " AND started_at < $1::timestamptz - retention_ms * interval '1 ms' AND NOT EXISTS"
        " (SELECT FROM tokenpace_records WHERE run = key) FOR UPDATE SKIP LOCKED)",
        {to_value(at), own});
    return pruned;
  }

  void prune(const std::string& run_id, WallTime before) override {
    connection_.transaction([&] {
      connection_.run(
          fmt::format("DELETE FROM tokenpace_alerts WHERE {} AND at < $2 AND NOT pending", of_run),
          {run_id, to_value(before)});
      connection_.run(
          fmt::format("DELETE FROM tokenpace_records WHERE {} AND started_at < $2", of_run),
          {run_id, to_value(before)});
    });
  }

  bool try_lock(const std::string& run_id) override {
    return connection_
               .run("SELECT pg_try_advisory_lock(hashtextextended('tokenpace run ' || $1, 0))",
                    {run_id})
               .integer(0, 0) != 0;
  }

  void save_command(const Run& run) override {
    connection_.run(
        "UPDATE tokenpace_runs SET command = $2 WHERE id = $1 AND command IS DISTINCT FROM $2",
        {run.id, to_value(run.command)});
  }

  void save_state(const std::string& run_id, const std::string& name,
                  const std::string& json) override {
    connection_.run(
        "INSERT INTO tokenpace_states (run, name, value) SELECT key, $2, $3 FROM tokenpace_runs"
        " WHERE id = $1 ON CONFLICT (run, name) DO UPDATE SET value = $3",
        {run_id, name, json});
  }

  [[nodiscard]] std::string state(const std::string& run_id,
                                  const std::string& name) const override {
    const Rows rows = connection_.run(
        fmt::format("SELECT value FROM tokenpace_states WHERE {} AND name = $2", of_run),
        {run_id, name});
    return rows.size() > 0 ? rows.text(0, 0) : "";
  }

  [[nodiscard]] std::vector<std::string> state_names(const std::string& run_id) const override {
    return first_column_of(connection_.run(
        fmt::format("SELECT name FROM tokenpace_states WHERE {} ORDER BY name", of_run), {run_id}));
  }

  [[nodiscard]] std::vector<std::string> states_of_other_runs(
      const std::string& run_id, const std::string& name) const override {
    return first_column_of(
        connection_.run("SELECT value FROM tokenpace_states JOIN tokenpace_runs ON run = key"
                        " WHERE id != $1 AND name = $2",
                        {run_id, name}));
  }

  void save_alert(const std::string& run_id, const store::StoredAlert& alert) override {
    connection_.run(
        "INSERT INTO tokenpace_alerts (run, id, at, alert, pending) SELECT key, $2, $3, $4, $5"
        " FROM tokenpace_runs WHERE id = $1 ON CONFLICT (run, id) DO UPDATE SET pending = $5",
        {run_id, alert.id, to_value(alert.at), alert.json, alert.pending});
  }

  [[nodiscard]] std::vector<store::StoredAlert> alerts(const std::string& run_id,
                                                       std::int64_t newest) const override {
    const Rows rows = connection_.run(
        fmt::format("SELECT id, at, alert, pending FROM tokenpace_alerts WHERE {0} AND (pending OR "
                    "place IN (SELECT place FROM tokenpace_alerts WHERE {0} ORDER BY place DESC "
                    "LIMIT $2)) ORDER BY place",
                    of_run),
        {run_id, newest});
    std::vector<store::StoredAlert> all;
    all.reserve(rows.size());
    for (int row = 0; row < rows.size(); ++row)
      all.push_back({rows.text(row, 0), time_in(rows.text(row, 1)), rows.text(row, 2),
                     rows.integer(row, 3) != 0});
    return all;
  }

 private:
  // The lock keeps the run from being deleted under its new records.
  RunRow add_run(const Run& run) {
    for (;;) {
      const Rows found = connection_.run(
          "SELECT key, retention_ms FROM tokenpace_runs WHERE id = $1 FOR KEY SHARE", {run.id});
      if (found.size() > 0) {
        return {found.integer(0, 0), found.bytes(0, 1)
                                         ? std::optional<Duration>(1ms * found.integer(0, 1))
                                         : std::nullopt};
      }
      connection_.run(
          "INSERT INTO tokenpace_runs (id, source, started_at, tags, command)"
          " VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
          {run.id, run.source, to_value(run.started_at), to_json(run.tags), to_value(run.command)});
    }
  }

  // `only_if` is a condition on the row that is there, if one is.
  void put_result(const RunRow& run, const ResultInfo& result, std::string_view only_if = "true") {
    connection_.run(
        fmt::format("INSERT INTO tokenpace_results AS stored (run, result, conditions, probes, "
                    "notes, ending) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (run, result) DO "
                    "UPDATE SET conditions = $3, probes = $4, notes = $5, ending = $6 WHERE {} AND "
                    "(stored.conditions, stored.probes, stored.notes, stored.ending) != "
                    "($3, $4, $5, $6)",
                    only_if),
        {run.key, result.index, to_json(result.conditions), fields_json(result.probes),
         to_json(result.notes), to_value(result.ending)});
  }

  [[nodiscard]] std::vector<Run> select_runs(std::string_view filter,
                                             std::initializer_list<Value> parameters) const {
    const Rows rows = connection_.run(
        fmt::format("SELECT id, source, started_at, tags, command FROM tokenpace_runs {}", filter),
        parameters);
    JsonParser parser;
    std::vector<Run> runs;
    runs.reserve(rows.size());
    for (int row = 0; row < rows.size(); ++row)
      runs.push_back({rows.text(row, 0), rows.text(row, 1), time_in(rows.text(row, 2)),
                      tags_in(parser.parse(rows.text(row, 3))),
                      std::optional<std::string>(rows.bytes(row, 4))});
    return runs;
  }

  mutable Connection connection_;
  PostgresSegments segments_{connection_};
};

}  // namespace

std::unique_ptr<store::Database> open(const std::string& url, Duration patience) {
  return std::make_unique<PostgresDatabase>(Connection(Address(url), patience));
}

std::unique_ptr<store::Database> open_existing(const std::string& url) {
  Connection connection(Address(url), std::nullopt);
  if (!has_tables(connection)) return nullptr;
  return std::make_unique<PostgresDatabase>(std::move(connection));
}

}  // namespace tokenpace::postgres
