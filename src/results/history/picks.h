#pragma once
// Picks the few records of a selection that are worth reading whole, and reads them.

#include <map>
#include <string>
#include <vector>

#include "results/history/scanner.h"

namespace tokenpace::history {

// The latest of each group. Groups share the capacity evenly, so a busy one cannot push out a
// quiet one.
class Latest {
 public:
  static constexpr std::size_t most_groups = 1'000;
  enum class By : std::uint8_t {
    route_and_budget,  // of all but traced tasks
    tenant             // of all but the gateway's own calls
  };

  struct Picked {
    std::vector<RecordRef> refs;  // in the order that they ended
    bool whole = true;
    std::size_t groups_left_out = 0;  // the smallest
  };

  Latest(By by, std::size_t capacity) : by_(by), capacity_(capacity) {}

  void add(const Selected& selected);
  Picked finish() &&;

 private:
  struct List {
    std::vector<RecordRef> refs;
    std::int64_t first_second = INT64_MIN;  // that could still be among them
  };

  void trim();

  By by_;
  std::size_t capacity_;
  std::map<std::pair<std::string, std::string>, List> lists_;
  std::size_t held_ = 0;
  bool whole_ = true;
};

// The clients' requests that waited longest, and the latest that failed.
class Notable {
 public:
  static constexpr std::size_t most = 8;

  void add(const Selected& selected);
  [[nodiscard]] std::vector<RecordRef> slowest() const;
  [[nodiscard]] const std::vector<RecordRef>& failed() const { return failed_; }

 private:
  std::vector<std::pair<TimeCode, RecordRef>> slowest_;  // heaps, with the least first
  std::vector<RecordRef> failed_;
};

// Run by run, and in no set order within one. The runs and results that it gives last until the
// catalog is refreshed or builds a segment. Throws Error.
void read_records(Catalog& catalog, std::span<const RecordRef> refs,
                  std::vector<std::string_view> only,
                  const std::function<void(const Run&, const ResultInfo&, const Record&)>& visit);

}  // namespace tokenpace::history
