#pragma once
#include <functional>
#include <string>
#include <vector>

#include "core/record.h"
#include "core/run.h"
#include "workload/table.h"

namespace tokenpace {

// A file of records, as --records and `runs export` write it. Everything here throws Error.
class ExportedRun {
 public:
  explicit ExportedRun(const std::string& path);  // checks all of it

  // The first record's. Files may be joined, and each run's results then stay apart.
  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::vector<ResultInfo>& results() const { return results_; }
  void for_each_record(std::int64_t result, const std::function<void(const Record&)>& visit) const;

 private:
  using Key = std::pair<std::string, std::int64_t>;  // a run and its own number for a result

  InputFile file_;
  Layout layout_;
  Run run_;
  std::vector<ResultInfo> results_;
  std::vector<Key> keys_;
};

}  // namespace tokenpace
