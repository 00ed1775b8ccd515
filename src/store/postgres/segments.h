#pragma once
// Segments in PostgreSQL.

#include "store/postgres/connection.h"
#include "store/segments.h"

namespace tokenpace::postgres {

class PostgresSegments final : public store::Segments {
 public:
  explicit PostgresSegments(Connection& connection) : connection_(connection) {}

  [[nodiscard]] std::vector<store::RunExtent> extents() const override;
  [[nodiscard]] std::vector<store::SegmentInfo> list() const override;
  void read(std::span<const std::int64_t> keys, bool with_tags, const Visit& visit) const override;
  void save(const store::Segment& segment) override;
  void remove(std::int64_t key) override;

  // In the transaction that writes them, which holds a lock on the run's row.
  void outdate(std::int64_t run_key, std::span<const Record> records) const;

 private:
  Connection& connection_;
};

}  // namespace tokenpace::postgres
