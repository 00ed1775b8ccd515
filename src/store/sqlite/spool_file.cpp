#include "store/spool_file.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "base/hash.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "store/sqlite/database_file.h"
#include "store/sqlite/record_rows.h"
#include "store/sqlite/schema.h"

namespace tokenpace::store {
namespace {

constexpr std::int64_t spool_version = 1;
constexpr const char* spool_schema = R"(
CREATE TABLE writes (place INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL,
  records INTEGER NOT NULL, json TEXT NOT NULL);
CREATE INDEX writes_by_run ON writes (run, place, records);
)";

void write_spooled(JsonWriter& json, const Record& record) {
  json.begin_object();
  Record::fields(record, [&](std::string_view name, const auto& field) {
    if (const Value value = to_value(field); value != Value{}) json.key(name).value(value);
  });
  if (record.withdrawn) json.field("withdrawn", true);
  json.end_object();
}

std::string spooled_text(const SpooledWrite& write,
                         std::span<const std::span<const Record>> batches) {
  std::string text;
  JsonWriter json(text);
  const Run& run = write.run;
  json.begin_object().text("source", run.source).field("started_at", run.started_at);
  json.key("tags").raw(to_json(run.tags)).field("command", run.command);
  if (write.retention) json.field("retention_ms", to_ms(*write.retention));
  json.objects("results", write.results, [&](const ResultInfo& result) {
    json.field("index", result.index).key("conditions").raw(to_json(result.conditions));
    json.key("probes").raw(fields_json(result.probes)).key("notes").raw(to_json(result.notes));
    json.field("ending", result.ending);
  });
  json.key("records").begin_array();
  for (const std::span<const Record> batch : batches) {
    for (const Record& record : batch) write_spooled(json, record);
  }
  json.end_array().end_object();
  return text;
}

void read_spooled_records(Json list, std::vector<Record>& records) {
  Record record;
  std::unordered_map<std::string_view, std::function<void(const Value&)>> setters;
  const auto add_setter = [&](std::string_view name, auto& field) {
    setters[name] = [&field](const Value& value) { from_value(value, field); };
  };
  Record::fields(record, add_setter);
  add_setter("withdrawn", record.withdrawn);
  list.for_each_item([&](Json item) {
    item.for_each_member([&](std::string_view name, Json member) {
      if (const auto set = setters.find(name); set != setters.end()) set->second(member.value());
    });
    records.push_back(std::exchange(record, {}));
  });
}

void read_spooled(Json json, SpooledWrite& write) {
  write.run.source = json["source"].text();
  from_value(json["started_at"].value(), write.run.started_at);
  write.run.tags = tags_in(json["tags"]);
  from_value(json["command"].value(), write.run.command);
  if (const auto ms = json["retention_ms"].amount()) write.retention = from_ms(*ms);
  json["results"].for_each_item([&](Json item) {
    ResultInfo result{.index = item["index"].count().value_or(0),
                      .conditions = conditions_in(item["conditions"]),
                      .notes = warnings_in(item["notes"])};
    item["probes"].read_fields(result.probes);
    from_value(item["ending"].value(), result.ending);
    std::erase_if(write.results,
                  [&](const ResultInfo& each) { return each.index == result.index; });
    write.results.push_back(std::move(result));
  });
  read_spooled_records(json["records"], write.records);
}

}  // namespace

struct SpoolFile::State {
  explicit State(const std::string& path) : connection(path) {}

  sqlite::Connection connection;
  std::unique_ptr<sqlite::DatabaseFiles> files;
  std::int64_t most_bytes = 0;
};

SpoolFile::SpoolFile(const std::string& path, std::int64_t most_bytes)
    : state_(std::make_unique<State>(path)) {
  sqlite::prepare_side_file(state_->connection, spool_version, spool_schema);
  state_->connection.run_script("PRAGMA synchronous=NORMAL; PRAGMA secure_delete=OFF");
  state_->files = std::make_unique<sqlite::DatabaseFiles>(path);
  state_->most_bytes = most_bytes;
}

SpoolFile::~SpoolFile() = default;

void SpoolFile::add(const SpooledWrite& write, std::span<const std::span<const Record>> batches) {
  const sqlite::Connection& connection = state_->connection;
  if (connection.number("SELECT (page_count - freelist_count) * page_size"
                        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size") >
      state_->most_bytes) {
    throw Error(fmt::format("{} is full of records that wait for the database.", connection.path()),
                "Bring the database back.", ExitStatus::no_result);
  }
  std::int64_t count = 0;
  for (const std::span<const Record> batch : batches) count += std::ssize(batch);
  connection.run("INSERT INTO writes VALUES (NULL, ?, ?, ?)",
                 {write.run.id, count, spooled_text(write, batches)});
}

bool SpoolFile::try_lock(const std::string& run_id) {
  return state_->files->try_lock(static_cast<std::int64_t>(hash_of(run_id) >> 24U));
}

std::vector<std::string> SpoolFile::run_ids() const {
  sqlite::Statement rows(state_->connection,
                         "SELECT run FROM writes GROUP BY run ORDER BY min(place)");
  std::vector<std::string> ids;
  while (rows.step()) ids.push_back(rows.text(0));
  return ids;
}

std::optional<std::int64_t> SpoolFile::records_of(const std::string& run_id) const {
  sqlite::Statement row(state_->connection,
                        "SELECT count(*), sum(records) FROM writes WHERE run = ?", {run_id});
  row.step();
  return row.integer(0) > 0 ? std::optional(row.integer(1)) : std::nullopt;
}

std::optional<std::pair<SpooledWrite, std::int64_t>> SpoolFile::oldest(
    const std::string& run_id) const {
  constexpr std::size_t enough_records = 5'000;
  sqlite::Statement rows(state_->connection,
                         "SELECT place, json FROM writes WHERE run = ? ORDER BY place LIMIT 1000",
                         {run_id});
  SpooledWrite write{.run = {.id = run_id}};
  std::optional<std::int64_t> place;
  JsonParser parser;
  while (write.records.size() < enough_records && rows.step()) {
    place = rows.integer(0);
    const Json json = parser.parse(rows.text(1));
    if (!json) throw sqlite::invalid_value(state_->connection);
    read_spooled(json, write);
  }
  if (!place) return std::nullopt;
  return std::pair(std::move(write), *place);
}

void SpoolFile::remove_through(const std::string& run_id, std::int64_t place) {
  state_->connection.run("DELETE FROM writes WHERE run = ? AND place <= ?", {run_id, place});
}

}  // namespace tokenpace::store
