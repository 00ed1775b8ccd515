#pragma once

// The counts, metrics, notes and latest requests of one tenant's traffic, or of everyone's. A key's
// page and scrape are made from its own alone, so nothing has to be filtered out of them.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gateway/telemetry/recent_requests.h"
#include "gateway/telemetry/request_event.h"
#include "gateway/telemetry/route_health.h"
#include "model/budget.h"
#include "results/export/metrics.h"
#include "results/summary/slowest.h"

namespace tokenpace::telemetry {

struct TechniqueCounts {
  std::int64_t requests = 0;
  std::int64_t cut_short = 0;
  std::int64_t unpriced = 0;  // answers that `saved_usd` leaves out, since their cost is unknown
  std::optional<double> saved_ms, saved_usd;
};

// Of one route, since the gateway started.
struct RouteCounts {
  std::int64_t requests = 0, failed = 0, hedged = 0, failed_over = 0;
  std::int64_t met = 0, missed = 0;  // every clause, of those that had a budget
  std::map<Technique, TechniqueCounts> techniques;
  std::int64_t cache_hits = 0, cache_misses = 0, prefix_breaks = 0;
};

class TrafficStats {
 public:
  struct Result {
    ResultInfo info;
    std::vector<Clause> clauses;
    std::unique_ptr<results::Metrics::Meter> meter;
    RouteCounts* counts = nullptr;
    RouteHealth::Group* health = nullptr;
    std::size_t group = 0;  // among the recent requests
    results::Slowest slowest;
    std::int64_t records = 0;
    std::map<std::string, std::int64_t> failed_attempts;  // "large: timeout"
    double lost_ms = 0;
    std::int64_t delayed = 0;
    std::int64_t broken = 0, lost_prefix_tokens = 0;
    bool changed = true;

    // Is it among the slowest, whose timelines are stored?
    bool keep_if_slow(const Record& record);
  };

  struct Snapshot {
    std::map<std::string, RouteCounts> routes;
    std::vector<ResultInfo> results;  // those with a recent request, in order of first use
    RecentRequests::Selection recent;
    // In everyone's, each key's latest requests: one key's flood may have pushed another's tasks
    // out of `recent`.
    std::vector<RecentRequests::Selection> by_key;
  };

  // The result lasts as long as this does. `rank` orders the page's rows, where not all fit.
  Result& open(std::int64_t index, const RequestEvent& event, const Record& record,
               std::size_t rank);
  void add(Result& result, const RequestEvent& event, const Record& record, Instant at);

  [[nodiscard]] Snapshot snapshot() const;
  [[nodiscard]] RecentRequests::Selection latest(std::size_t most) const;
  [[nodiscard]] bool used_route(const std::string& name) const {
    return route_counts_.contains(name);
  }
  [[nodiscard]] bool used_target(const std::string& name) const { return targets_.contains(name); }
  [[nodiscard]] RouteHealth& health() { return health_; }
  [[nodiscard]] std::string render_metrics();

 private:
  struct KeyCounts {
    std::int64_t succeeded = 0, failed = 0, cancelled = 0, unpriced = 0;
    double cost_usd = 0;
  };

  void count_for_key(const RequestEvent& event, const Record& record);
  void count_other_attempts(Result& result, const RequestEvent& event, const Record& record);

  results::Metrics metrics_;
  std::deque<Result> results_;
  std::map<std::string, RouteCounts> route_counts_;
  std::map<std::string, KeyCounts> key_counts_;
  std::set<std::string> targets_;
  std::map<std::pair<std::string, std::optional<std::string>>, std::size_t> groups_;
  RecentRequests recent_;
  RouteHealth health_;
};

}  // namespace tokenpace::telemetry
