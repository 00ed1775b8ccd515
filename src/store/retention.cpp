#include "store/retention.h"

#include <vector>

namespace tokenpace::store {

void set_retention(const Database& database, const std::string& run_id,
                   std::optional<Duration> retention) {
  database.connection().run(
      "UPDATE runs SET retention_ms = ?1 WHERE id = ?2 AND retention_ms IS NOT ?1",
      {retention ? Value{to_ms(*retention)} : Value{}, run_id});
}

std::int64_t prune_some(const Database& database, const std::string& own, WallTime at) {
  constexpr std::int64_t rows_at_once = 2'000;
  const sqlite::Connection& connection = database.connection();
  struct Due {
    Value run, result, before;
  };
  std::vector<Due> due;
  sqlite::Statement rows(
      connection,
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
    connection.run(
        "DELETE FROM records WHERE started_at < ? AND rowid IN"
        " (SELECT rowid FROM records WHERE run = ? AND result = ? ORDER BY id LIMIT ?)",
        {before, run, result, rows_at_once});
    pruned += connection.changes();
    connection.run(
        "DELETE FROM runs WHERE key = ?1 AND id != ?2 AND NOT EXISTS (SELECT 1 FROM records WHERE "
        "run = ?1)",
        {run, own});
    if (pruned >= 5 * rows_at_once) break;
  }
  return pruned;
}

}  // namespace tokenpace::store
