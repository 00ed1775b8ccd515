#pragma once
// Segments in SQLite, and the search by id that they serve.

#include "store/database.h"
#include "store/sqlite/connection.h"

namespace tokenpace::sqlite {

// An index of SQLite's own would write a page for each random id that is inserted. So the ids of a
// segment are written together, in a few lists that go by their hashes.
class SqliteSegments final : public store::Segments {
 public:
  explicit SqliteSegments(const Connection& connection) : connection_(connection) {}

  [[nodiscard]] std::vector<store::RunExtent> extents() const override;
  [[nodiscard]] std::vector<store::SegmentInfo> list() const override;
  void read(std::span<const std::int64_t> keys, bool with_tags, const Visit& visit) const override;
  void save(const store::Segment& segment) override;
  void remove(std::int64_t key) override;

  void outdate(const Value& run_key, std::span<const Record> records) const;
  [[nodiscard]] std::vector<store::Located> locate(const store::IdSearch& search) const;

 private:
  struct IdRange {
    std::int64_t first = 0, last = 0;
  };

  [[nodiscard]] std::vector<IdRange> ranges_that_may_hold(const std::string& run_id,
                                                          std::string_view id) const;

  const Connection& connection_;
};

}  // namespace tokenpace::sqlite
