#pragma once
// The store's index of gateways' runs. A segment holds a few bytes for each of 16,384 records, so
// that a week can be read in a moment. It is made from the records, and can always be made again.

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/record.h"

namespace tokenpace::store {

constexpr std::int64_t ids_in_a_segment = 16'384;
// Segments of any other format are left alone, for the version that made them.
constexpr std::int64_t segment_format = 1;

constexpr std::int64_t segment_of(std::int64_t id) { return id / ids_in_a_segment; }

// A gateway's run, and the lowest and highest ids of its records.
struct RunExtent {
  std::string run;
  std::int64_t first_id = 0, last_id = -1;
};

struct SegmentInfo {
  std::int64_t key = 0;  // given by the store
  std::string run;
  std::int64_t number = 0;
  std::int64_t records = 0, first_id = 0;
  std::int64_t runs_last_id = 0;                   // when it was made
  std::int64_t first_second = 0, last_second = 0;  // of Unix time, in which its records ended
};

// results/history/segment.h says what `rows` and `tags` hold.
struct Segment {
  SegmentInfo info;
  std::string rows, tags;
  std::vector<std::uint64_t> ids;  // from id_entry(), for an engine with no index of its own
};

// The hash of a request, response or trace id, with the record's place in its segment below it.
std::uint64_t id_entry(std::string_view id, std::int64_t record_id);
// Those that a write of these records outdates.
std::set<std::int64_t> segments_of(std::span<const Record> records);

// Everything here throws Error. A segment is deleted whenever one of its records is written.
class Segments {
 public:
  using Visit = std::function<void(std::int64_t key, std::string_view rows, std::string_view tags)>;

  Segments() = default;
  virtual ~Segments() = default;
  Segments(const Segments&) = delete;
  Segments& operator=(const Segments&) = delete;

  [[nodiscard]] virtual std::vector<RunExtent> extents() const = 0;  // newest first
  [[nodiscard]] virtual std::vector<SegmentInfo> list() const = 0;
  // In any order, and without those that have been deleted. `visit` must not use the store.
  virtual void read(std::span<const std::int64_t> keys, bool with_tags,
                    const Visit& visit) const = 0;
  // Does nothing where the store no longer has the same number of its records.
  virtual void save(const Segment& segment) = 0;
  virtual void remove(std::int64_t key) = 0;
};

}  // namespace tokenpace::store
