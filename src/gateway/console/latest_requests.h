#pragma once

// Reads the latest records of a selection whole, and makes a report's summary of them.

#include <deque>
#include <vector>

#include "gateway/console/address.h"
#include "results/history/picks.h"
#include "results/summary/summary.h"

namespace tokenpace::console {

class LatestRequests {
 public:
  struct Entry {
    const Run* run = nullptr;
    const ResultInfo* info = nullptr;
    Record record;
  };

  // Throws Error.
  LatestRequests(history::Catalog& catalog, std::span<const history::RecordRef> refs,
                 std::vector<std::string_view> fields, const Viewer& viewer);

  static std::vector<std::string_view> fields_of_a_summary();

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }  // result by result
  [[nodiscard]] std::vector<const Entry*> in_order_of_ending() const;
  [[nodiscard]] results::RunSummary by_route() const;
  [[nodiscard]] std::vector<results::Waterfall> tasks() const;

 private:
  void renumber();

  std::deque<Run> runs_;
  std::deque<ResultInfo> infos_;
  std::deque<Entry> entries_;
};

}  // namespace tokenpace::console
