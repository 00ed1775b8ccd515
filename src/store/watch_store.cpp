#include "store/watch_store.h"

#include <fmt/format.h>

#include "store/record_rows.h"

namespace tokenpace::store {

using sqlite::Statement;

namespace {

std::vector<std::string> texts_of(Statement rows) {
  std::vector<std::string> texts;
  while (rows.step()) texts.push_back(rows.text(0));
  return texts;
}

}  // namespace

WatchStore::WatchStore(const std::string& path, const std::string& run_id)
    : RunState(path, run_id,
               Error(fmt::format("this watch is already running, as run {}.", run_id),
                     "Stop that one, or give this one a --name of its own.")) {}

std::vector<std::string> WatchStore::state_names() const {
  return texts_of({database_.connection(),
                   fmt::format("SELECT name FROM watch_state WHERE {}", of_run),
                   {run_id_}});
}

std::vector<std::string> WatchStore::others_states(const std::string& name) const {
  return texts_of(
      {database_.connection(),
       "SELECT value FROM watch_state JOIN runs ON run = key WHERE id != ? AND name = ?",
       {run_id_, name}});
}

void WatchStore::save_command(const std::optional<std::string>& command) {
  database_.connection().run("UPDATE runs SET command = ?1 WHERE id = ?2 AND command IS NOT ?1",
                             {to_value(command), run_id_});
}

void WatchStore::save_alert(const StoredAlert& alert) {
  database_.connection().run(
      "INSERT INTO alerts SELECT key, ?1, ?2, ?3, ?4 FROM runs WHERE id = ?5 ON CONFLICT DO UPDATE "
      "SET pending = ?4",
      {alert.id, to_value(alert.at), alert.json, alert.pending, run_id_});
}

std::vector<WatchStore::StoredAlert> WatchStore::alerts(std::int64_t newest) const {
  Statement row(
      database_.connection(),
      fmt::format(
          "SELECT id, at, alert, pending FROM alerts WHERE {0} AND (pending OR rowid IN"
          " (SELECT rowid FROM alerts WHERE {0} ORDER BY rowid DESC LIMIT ?)) ORDER BY rowid",
          of_run),
      {run_id_, run_id_, newest});
  std::vector<StoredAlert> all;
  while (row.step())
    all.push_back({row.text(0), parse_time(row.text(1)).value_or(WallTime{}), row.text(2),
                   row.integer(3) != 0});
  return all;
}

std::int64_t WatchStore::prune(WallTime before) {
  const sqlite::Connection& connection = database_.connection();
  std::int64_t pruned = 0;
  connection.write([&] {
    connection.run(fmt::format("DELETE FROM alerts WHERE {} AND at < ? AND NOT pending", of_run),
                   {run_id_, to_value(before)});
    connection.run(fmt::format("DELETE FROM records WHERE {} AND started_at < ?", of_run),
                   {run_id_, to_value(before)});
    pruned = connection.changes();
  });
  return pruned;
}

}  // namespace tokenpace::store
