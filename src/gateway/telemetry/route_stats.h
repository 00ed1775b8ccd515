#pragma once

// Gives each record its id, result and task, and counts it for its tenant and for everyone.

#include <cstdint>
#include <set>
#include <unordered_map>
#include <vector>

#include "gateway/telemetry/request_event.h"
#include "gateway/telemetry/task_links.h"
#include "gateway/telemetry/traffic_stats.h"

namespace tokenpace::telemetry {

class RouteStats {
 public:
  // Clients choose models and budgets. A tenant may have this many results that name a model, and
  // as many more that name only a budget.
  static constexpr std::size_t most_results = 200;

  void enter(const RequestEvent& event, Record& record, Instant at);
  // The run's other records and results, which are made from spans, are numbered with these.
  std::int64_t new_id() { return next_id_++; }
  std::int64_t new_result() { return next_result_++; }
  std::vector<ResultInfo> take_changed();
  TrafficStats& stats(TenantId viewer);

 private:
  using Result = TrafficStats::Result;
  // One stored result, in everyone's figures and in a tenant's own.
  struct Counted {
    Result *all = nullptr, *own = nullptr;
  };
  struct Tenant {
    std::unordered_map<std::uint64_t, Counted> results;
    std::size_t with_model = 0, with_budget = 0;
    TrafficStats stats;
  };

  Counted result_for(const RequestEvent& event, const Record& record);
  Counted open(Tenant& tenant, const RequestEvent& event, const Record& record);

  TrafficStats all_;
  std::unordered_map<std::uint64_t, Result*> results_;  // tenants share them
  std::unordered_map<TenantId, Tenant> tenants_;
  std::set<const Result*> changed_;
  TaskLinks links_;
  std::int64_t next_id_ = 0, next_result_ = 0;
};

}  // namespace tokenpace::telemetry
