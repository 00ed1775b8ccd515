#include "store/sqlite/segments.h"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <ranges>

#include "store/sqlite/record_rows.h"

namespace tokenpace::sqlite {
namespace {

using store::ids_in_a_segment;

constexpr std::uint64_t id_lists = 32;

std::int64_t list_of(std::uint64_t entry) {
  return static_cast<std::int64_t>(entry / ids_in_a_segment % id_lists);
}

}  // namespace

std::vector<store::RunExtent> SqliteSegments::extents() const {
  Statement row(connection_, R"(SELECT runs.id,
      coalesce(min((SELECT min(id) FROM records WHERE run = key AND result = results.result)), 0),
      coalesce(max((SELECT max(id) FROM records WHERE run = key AND result = results.result)), -1)
      FROM runs JOIN results ON results.run = key WHERE source = 'serve'
      GROUP BY key ORDER BY key DESC)");
  std::vector<store::RunExtent> all;
  while (row.step()) all.push_back({row.text(0), row.integer(1), row.integer(2)});
  return all;
}

std::vector<store::SegmentInfo> SqliteSegments::list() const {
  Statement row(connection_,
                "SELECT segments.key, id, number, records, first_id, runs_last_id, first_second,"
                " last_second FROM segments JOIN runs ON runs.key = run WHERE format = ?",
                {store::segment_format});
  std::vector<store::SegmentInfo> all;
  while (row.step())
    all.push_back({row.integer(0), row.text(1), row.integer(2), row.integer(3), row.integer(4),
                   row.integer(5), row.integer(6), row.integer(7)});
  return all;
}

void SqliteSegments::read(std::span<const std::int64_t> keys, bool with_tags,
                          const Visit& visit) const {
  Statement row(connection_, fmt::format("SELECT data, {} FROM segments WHERE key = ?",
                                         with_tags ? "tags" : "NULL"));
  for (const std::int64_t key : keys) {
    row.bind(key);
    while (row.step()) visit(key, row.bytes(0), row.bytes(1));
  }
}

void SqliteSegments::save(const store::Segment& segment) {
  const store::SegmentInfo& info = segment.info;
  std::array<std::string, id_lists> lists;
  for (const std::uint64_t entry : segment.ids)
    lists.at(list_of(entry)).append(std::bit_cast<std::array<char, 8>>(entry).data(), 8);
  connection_.write([&] {
    const std::int64_t first = info.number * ids_in_a_segment;
    Statement counted(
        connection_,
        fmt::format("SELECT count(*) FROM records WHERE {} AND id BETWEEN ? AND ?", of_any_result),
        {info.run, first, first + ids_in_a_segment - 1});
    if (!counted.step() || counted.integer(0) != info.records) return;
    connection_.run(
        fmt::format("DELETE FROM segments WHERE {} AND number = ? AND format = ?", of_run),
        {info.run, info.number, store::segment_format});
    Statement insert(
        connection_,
        "INSERT INTO segments (run, number, format, records, first_id, runs_last_id, first_second,"
        " last_second, data, tags) SELECT key, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM runs"
        " WHERE id = ?1",
        {info.run, info.number, store::segment_format, info.records, info.first_id,
         info.runs_last_id, info.first_second, info.last_second});
    insert.bind_bytes(segment.rows);
    insert.bind_bytes(segment.tags);
    insert.step();
    if (connection_.changes() == 0) return;
    const std::int64_t key = connection_.number("SELECT last_insert_rowid()");
    for (std::int64_t list = 0; list < std::ssize(lists); ++list) {
      if (lists.at(list).empty()) continue;
      Statement add(connection_, "INSERT INTO segment_ids VALUES (?, ?, ?)", {key, list});
      add.bind_bytes(lists.at(list));
      add.step();
    }
  });
}

void SqliteSegments::remove(std::int64_t key) {
  connection_.run("DELETE FROM segments WHERE key = ?", {key});
}

void SqliteSegments::outdate(const Value& run_key, std::span<const Record> records) const {
  for (const std::int64_t number : store::segments_of(records))
    connection_.run("DELETE FROM segments WHERE run = ? AND number = ?", {run_key, number});
}

// In order: each record whose entry matches, and all that are in no segment.
std::vector<SqliteSegments::IdRange> SqliteSegments::ranges_that_may_hold(
    const std::string& run_id, std::string_view id) const {
  const std::uint64_t wanted = store::id_entry(id, 0);
  Statement row(connection_,
                fmt::format("SELECT number, entries FROM segments LEFT JOIN segment_ids ON segment "
                            "= key AND list = ? WHERE {} AND format = ? ORDER BY number",
                            of_run),
                {list_of(wanted), run_id, store::segment_format});
  std::vector<IdRange> ranges;
  std::int64_t unseen = INT64_MIN;
  while (row.step()) {
    const std::int64_t first = row.integer(0) * ids_in_a_segment;
    if (unseen < first) ranges.push_back({unseen, first - 1});
    unseen = first + ids_in_a_segment;
    std::set<std::int64_t> places;
    for (std::string_view rest = row.bytes(1); rest.size() >= 8; rest.remove_prefix(8)) {
      std::uint64_t entry = 0;
      std::memcpy(&entry, rest.data(), 8);  // NOLINT(bugprone-suspicious-stringview-data-usage)
      if (entry - wanted < ids_in_a_segment)
        places.insert(static_cast<std::int64_t>(entry - wanted));
    }
    for (const std::int64_t place : places) ranges.push_back({first + place, first + place});
  }
  ranges.push_back({unseen, INT64_MAX});
  return ranges;
}

std::vector<store::Located> SqliteSegments::locate(const store::IdSearch& search) const {
  Statement row(
      connection_,
      fmt::format("SELECT result, id FROM records WHERE {} AND id BETWEEN ?2 AND ?3 AND ?4 IN "
                  "(request_id, response_id, trace_id) AND (?5 IS NULL OR tenant = ?5) LIMIT ?6",
                  of_any_result));
  std::vector<store::Located> found;
  for (const std::string& run_id : search.runs) {
    const std::vector<IdRange> ranges = ranges_that_may_hold(run_id, search.id);
    for (const auto& [first, last] : std::views::reverse(ranges)) {
      if (std::ssize(found) == search.most) return found;
      for (const Value& value :
           std::initializer_list<Value>{run_id, first, last, search.id, to_value(search.tenant),
                                        search.most - std::ssize(found)})
        row.bind(value);
      while (row.step()) found.push_back({run_id, {row.integer(0), row.integer(1)}});
    }
  }
  return found;
}

}  // namespace tokenpace::sqlite
