#pragma once
// Goes through the requests that a selection holds, in all the gateways' runs of a store.

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "results/history/catalog.h"
#include "results/history/segment.h"

namespace tokenpace::history {

// A request counts at the time that it ended.
struct Selection {
  std::int64_t from = 0, to = INT64_MAX;  // seconds of Unix time; `to` is the first after it
  std::optional<std::string> route, target, model, tenant;
  Tags tags;
  bool with_run_tags = false;  // do a run's own tags count for its requests?

  // May it hold some calls of a task and not others, within its time?
  [[nodiscard]] bool splits_tasks() const { return route || target || model || !tags.empty(); }
};

// Where a record is, in the order that records ended.
struct RecordRef {
  std::int64_t second = 0;
  std::size_t run = 0;  // its place in the catalog
  std::int64_t id = 0, result = 0;

  bool operator<(const RecordRef& other) const {
    return std::tie(second, other.run, id) < std::tie(other.second, run, other.id);
  }
};

// The series of one segment that are selected, cut to the selection's time.
struct Selected : SegmentRows {
  std::size_t run = 0;
  std::int64_t first_id = 0;
  std::optional<Places> tagged;
  std::vector<Series> answered_elsewhere;  // but tried at the selection's target

  [[nodiscard]] bool holds(Row row) const { return !tagged || (*tagged)[row.place()]; }
  [[nodiscard]] RecordRef ref_to(const Series& of, Row row) const {
    return {of.first_second + row.second(), run, first_id + row.place(), kinds[of.kind].result};
  }
};

// One thread uses it. Everything here throws Error.
class Scanner {
 public:
  static constexpr std::int64_t most_records = 50'000'000;

  // The segments to read, newest first. It holds until the catalog is refreshed.
  struct Plan {
    struct Part {
      std::size_t run = 0;
      store::SegmentInfo info;
      std::shared_ptr<const store::Segment> made;  // where the store lacks it
    };
    Selection selection;
    std::vector<Part> parts;
    bool cut = false;      // to keep within `most_records`, the selection begins later
    bool lacking = false;  // too many segments have yet to be made, and are left out
  };

  explicit Scanner(Catalog& catalog) : catalog_(catalog) {}

  Plan plan(Selection selection, std::int64_t most = most_records);
  void scan(const Plan& plan, const std::function<void(const Selected&)>& visit);

 private:
  struct Made {
    std::shared_ptr<const store::Segment> segment;
    Instant at;
  };

  void plan_run(Plan& plan, std::size_t run, std::int64_t& records_to_read);

  Catalog& catalog_;
  std::map<std::pair<std::string, std::int64_t>, Made> made_;  // lately, by run and number
};

}  // namespace tokenpace::history
