#pragma once

// The counts, metrics and notes of one tenant's traffic, or of everyone's. A key's scrape is made
// from its own alone, so nothing has to be filtered out of it.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gateway/telemetry/request_event.h"
#include "gateway/telemetry/route_health.h"
#include "model/budget.h"
#include "results/export/metrics.h"
#include "results/summary/savings.h"
#include "results/summary/slowest.h"

namespace tokenpace::telemetry {

// Of one route, since the gateway started.
struct RouteCounts {
  std::int64_t hedged = 0, failed_over = 0;
  std::int64_t met = 0, missed = 0;  // every clause, of those that had a budget
  std::map<Technique, results::TechniqueCounts> techniques;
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

  // The result lasts as long as this does.
  Result& open(std::int64_t index, const RequestEvent& event, const Record& record);
  void add(Result& result, const RequestEvent& event, const Record& record, Instant at);

  [[nodiscard]] const std::map<std::string, RouteCounts>& routes() const { return route_counts_; }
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
  RouteHealth health_;
};

}  // namespace tokenpace::telemetry
