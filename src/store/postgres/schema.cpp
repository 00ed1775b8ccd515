#include "store/postgres/schema.h"

#include <fmt/format.h>

#include <array>
#include <set>
#include <vector>

#include "base/text.h"
#include "model/record.h"

namespace tokenpace::postgres {
namespace {

// A version whose changes would mislead earlier ones must raise `oldest_usable`.
constexpr std::int64_t tables_version = 1;

constexpr std::array first_tables{
    "CREATE TABLE tokenpace_format (version bigint NOT NULL, oldest_usable bigint NOT NULL)",
    "INSERT INTO tokenpace_format VALUES (1, 1)",
    R"(CREATE TABLE tokenpace_runs (key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
       id text NOT NULL UNIQUE, source text NOT NULL, started_at timestamptz NOT NULL,
       tags text NOT NULL, command text, retention_ms bigint))",
    R"(CREATE TABLE tokenpace_results (run bigint REFERENCES tokenpace_runs ON DELETE CASCADE,
       result bigint, conditions text NOT NULL, probes text NOT NULL, notes text NOT NULL,
       ending text NOT NULL, PRIMARY KEY (run, result)))",
    R"(CREATE TABLE tokenpace_states (run bigint REFERENCES tokenpace_runs ON DELETE CASCADE,
       name text, value text NOT NULL, PRIMARY KEY (run, name)))",
    R"(CREATE TABLE tokenpace_alerts (run bigint REFERENCES tokenpace_runs ON DELETE CASCADE,
       id text, place bigint GENERATED ALWAYS AS IDENTITY, at timestamptz NOT NULL,
       alert text NOT NULL, pending boolean NOT NULL, PRIMARY KEY (run, id)))",
    R"(CREATE TABLE tokenpace_records (run bigint, result bigint, id bigint, expires_on date,
       request_id text, response_id text, trace_id text, PRIMARY KEY (run, result, id, expires_on))
       PARTITION BY LIST (expires_on))"};

// Segments do not compress, and trying to would cost their readers time.
constexpr std::array segment_table{
    R"(CREATE TABLE tokenpace_segments (key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
       run bigint NOT NULL REFERENCES tokenpace_runs ON DELETE CASCADE, number bigint NOT NULL,
       format bigint NOT NULL, records bigint NOT NULL, first_id bigint NOT NULL,
       runs_last_id bigint NOT NULL, first_second bigint NOT NULL, last_second bigint NOT NULL,
       data bytea NOT NULL, tags bytea NOT NULL, UNIQUE (run, number, format)))",
    "ALTER TABLE tokenpace_segments ALTER data SET STORAGE EXTERNAL,"
    " ALTER tags SET STORAGE EXTERNAL"};

// Every process takes it before it changes a table.
void lock_schema(Connection& connection) {
  connection.run("SELECT pg_advisory_xact_lock(hashtextextended('tokenpace schema', 0))");
}

// By the catalogue's rows, which show what others have committed since a lock was awaited.
bool has_table(Connection& connection, const std::string& name) {
  return connection
             .run("SELECT FROM pg_class WHERE relname = $1 AND pg_table_is_visible(oid)", {name})
             .size() > 0;
}

template <class T>
const char* type_of(const T& /*field*/) {
  if constexpr (std::is_same_v<T, bool>) return "boolean";
  if constexpr (std::is_same_v<T, std::int64_t>) return "bigint";
  if constexpr (std::is_same_v<T, double>) return "double precision";
  return std::is_same_v<T, WallTime> ? "timestamptz" : "text";
}

template <class T>
const char* type_of(const std::optional<T>& /*field*/) {
  return type_of(T{});
}

std::vector<std::string> missing_columns(Connection& connection) {
  const Rows rows = connection.run(
      "SELECT attname::text FROM pg_attribute WHERE attrelid = 'tokenpace_records'::regclass");
  std::set<std::string, std::less<>> present;
  for (int row = 0; row < rows.size(); ++row) present.insert(rows.text(row, 0));
  std::vector<std::string> missing;
  const Record any;
  Record::fields(any, [&](std::string_view name, const auto& field) {
    if (!present.contains(name))
      missing.push_back(fmt::format("ADD COLUMN \"{}\" {}", name, type_of(field)));
  });
  return missing;
}

void create_tables(Connection& connection) {
  for (const char* sql : first_tables) connection.run(sql);
  // By hashes, since an id may be longer than an index allows.
  for (const char* id : {"request_id", "response_id", "trace_id"})
    connection.run(fmt::format(
        "CREATE INDEX ON tokenpace_records (hashtextextended({0}, 0)) WHERE {0} IS NOT NULL", id));
}

std::string partition_named(const std::string& day) {
  return "tokenpace_records_" + replaced(day, "-", "");
}

}  // namespace

bool has_tables(Connection& connection) { return has_table(connection, "tokenpace_format"); }

void prepare_schema(Connection& connection) {
  if (has_tables(connection)) {
    const Rows format = connection.run("SELECT version, oldest_usable FROM tokenpace_format");
    if (format.size() != 1 || format.integer(0, 1) > tables_version)
      throw Error(
          fmt::format("{} has a format that this tokenpace cannot use.", connection.name()),
          "It was left as it is. Use a newer tokenpace, or name another database with --db.");
    if (missing_columns(connection).empty() && has_table(connection, "tokenpace_segments")) return;
  }
  connection.transaction([&] {
    lock_schema(connection);
    // Whoever writes meanwhile waits behind a change of a table, so it must not wait long itself.
    connection.run("SET LOCAL lock_timeout = '5s'");
    if (!has_tables(connection)) create_tables(connection);
    if (!has_table(connection, "tokenpace_segments")) {
      for (const char* sql : segment_table) connection.run(sql);
    }
    if (const auto columns = missing_columns(connection); !columns.empty())
      connection.run("ALTER TABLE tokenpace_records " + join(columns, ", "));
  });
}

// Attaching a table, unlike making a partition, does not wait for those who read.
void prepare_partition(Connection& connection, const std::string& day) {
  const std::string name = partition_named(day);
  if (has_table(connection, name)) return;
  lock_schema(connection);
  if (has_table(connection, name)) return;
  connection.run(fmt::format("CREATE TABLE {} (LIKE tokenpace_records)", name));
  connection.run(fmt::format(
      "ALTER TABLE tokenpace_records ATTACH PARTITION {} FOR VALUES IN ('{}')", name, day));
}

void drop_partitions_before(Connection& connection, const std::string& day) {
  const Rows old = connection.run(
      "SELECT relname::text FROM pg_inherits JOIN pg_class ON oid = inhrelid"
      " WHERE inhparent = 'tokenpace_records'::regclass"
      " AND relname ~ '^tokenpace_records_[0-9]{8}$' AND relname < $1",
      {partition_named(day)});
  for (int row = 0; row < old.size(); ++row) {
    connection.transaction([&] {
      connection.run("SET LOCAL lock_timeout = '500ms'");
      connection.run("DROP TABLE IF EXISTS " + old.text(row, 0));
    });
  }
}

}  // namespace tokenpace::postgres
