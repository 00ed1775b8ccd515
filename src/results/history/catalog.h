#pragma once
// The gateways' runs in a store, and which of their segments it holds.

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "model/tenant.h"
#include "store/database.h"

namespace tokenpace::history {

struct RunEntry {
  Run run;
  store::RunExtent extent;
  std::map<std::int64_t, store::SegmentInfo> stored;  // by number, and only those that are current

  [[nodiscard]] std::int64_t first_segment() const;
  [[nodiscard]] std::int64_t last_segment() const;  // below the first, where it has no record
  // False once some of its records have expired, or more have come.
  [[nodiscard]] bool is_current(const store::SegmentInfo& segment) const;
};

// One thread uses it. Everything here throws Error.
class Catalog {
 public:
  explicit Catalog(std::string location) : location_(std::move(location)) {}

  void refresh();  // before anything else

  // Whether to leave out the requests that came with a gateway's key. True if that is a change.
  bool hide_keys(bool hide) { return std::exchange(hides_keys_, hide) != hide; }
  [[nodiscard]] bool hides_keys() const { return hides_keys_; }
  [[nodiscard]] bool hides(std::string_view tenant) const {
    return hides_keys_ && names_a_key(tenant);
  }

  [[nodiscard]] store::Database& database() const { return *database_; }
  [[nodiscard]] const std::vector<RunEntry>& runs() const { return runs_; }  // newest first
  [[nodiscard]] const std::vector<std::int64_t>& outdated_keys() const { return outdated_keys_; }
  const std::vector<ResultInfo>& results(const RunEntry& entry);
  store::Segment build(const RunEntry& entry, std::int64_t number);  // from its records

 private:
  struct Known {
    Run run;
    std::vector<ResultInfo> results;
    std::optional<std::int64_t> results_as_of;  // the run's last id
  };

  std::string location_;
  std::unique_ptr<store::Database> database_;
  std::map<std::string, Known> known_;
  std::vector<RunEntry> runs_;
  std::vector<std::int64_t> outdated_keys_;
  bool hides_keys_ = false;
};

}  // namespace tokenpace::history
