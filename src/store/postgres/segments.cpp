#include "store/postgres/segments.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "store/postgres/record_rows.h"

namespace tokenpace::postgres {

std::vector<store::RunExtent> PostgresSegments::extents() const {
  const Rows rows = connection_.run(R"(
      SELECT runs.id, coalesce(min(first_id), 0), coalesce(max(last_id), -1)
      FROM tokenpace_runs AS runs JOIN tokenpace_results AS own ON own.run = key,
      LATERAL (SELECT min(id) AS first_id, max(id) AS last_id FROM tokenpace_records
               WHERE run = own.run AND result = own.result) AS ids
      WHERE source = 'serve' GROUP BY key ORDER BY key DESC)");
  std::vector<store::RunExtent> all;
  all.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row)
    all.push_back({rows.text(row, 0), rows.integer(row, 1), rows.integer(row, 2)});
  return all;
}

std::vector<store::SegmentInfo> PostgresSegments::list() const {
  const Rows rows = connection_.run(
      "SELECT segments.key, id, number, records, first_id, runs_last_id, first_second, last_second"
      " FROM tokenpace_segments AS segments JOIN tokenpace_runs AS runs ON runs.key = run"
      " WHERE format = $1",
      {store::segment_format});
  std::vector<store::SegmentInfo> all;
  all.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) {
    const auto at = [&](int column) { return rows.integer(row, column); };
    all.push_back({at(0), rows.text(row, 1), at(2), at(3), at(4), at(5), at(6), at(7)});
  }
  return all;
}

void PostgresSegments::read(std::span<const std::int64_t> keys, bool with_tags,
                            const Visit& visit) const {
  connection_.stream(fmt::format("SELECT key, data, {} FROM tokenpace_segments WHERE key = ANY($1)",
                                 with_tags ? "tags" : "NULL"),
                     {array_text(keys)}, [&](const Rows& one) {
                       visit(one.integer(0, 0), one.bytes(0, 1).value_or(""),
                             one.bytes(0, 2).value_or(""));
                     });
}

void PostgresSegments::save(const store::Segment& segment) {
  const store::SegmentInfo& info = segment.info;
  const std::int64_t first = info.number * store::ids_in_a_segment;
  const std::string rows = to_base64(segment.rows);
  const std::string tags = to_base64(segment.tags);
  connection_.transaction([&] {
    // No record of the run is written while this lock is held.
    const Rows run =
        connection_.run("SELECT key FROM tokenpace_runs WHERE id = $1 FOR UPDATE", {info.run});
    const Rows counted = connection_.run(
        fmt::format("SELECT count(*) FROM tokenpace_records WHERE {} AND id BETWEEN $2 AND $3",
                    of_any_result),
        {info.run, first, first + store::ids_in_a_segment - 1});
    if (run.size() == 0 || counted.integer(0, 0) != info.records) return;
    connection_.run("DELETE FROM tokenpace_segments WHERE run = $1 AND number = $2 AND format = $3",
                    {run.integer(0, 0), info.number, store::segment_format});
    connection_.run(
        "INSERT INTO tokenpace_segments (run, number, format, records, first_id, runs_last_id,"
        " first_second, last_second, data, tags)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, decode($9, 'base64'), decode($10, 'base64'))",
        {run.integer(0, 0), info.number, store::segment_format, info.records, info.first_id,
         info.runs_last_id, info.first_second, info.last_second, rows, tags});
  });
}

void PostgresSegments::remove(std::int64_t key) {
  connection_.run("DELETE FROM tokenpace_segments WHERE key = $1", {key});
}

void PostgresSegments::outdate(std::int64_t run_key, std::span<const Record> records) const {
  if (records.empty()) return;
  connection_.run("DELETE FROM tokenpace_segments WHERE run = $1 AND number = ANY($2)",
                  {run_key, array_text(store::segments_of(records))});
}

}  // namespace tokenpace::postgres
