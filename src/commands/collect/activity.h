#pragma once
// Follows what the receiver stores, for the metrics, the alerts and the page. Any thread may call
// it.
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/telemetry/tenant.h"
#include "results/alerts/budget_alarm.h"
#include "results/export/metrics.h"
#include "traces/trace_table.h"

namespace tokenpace::collect {

using telemetry::everyone;
using telemetry::sees;
using telemetry::TenantId;

TenantId id_of(const std::optional<std::string>& tenant);

class Activity {
 public:
  struct Alert {
    bool firing = false;
    std::string id, message, json;
  };

  // A kind of task, or a model.
  struct Subject {
    ResultInfo info;
    std::optional<std::string> tenant;
    std::string trouble;  // the message of the alert that is firing
  };

  explicit Activity(Run run) : run_(std::move(run)) {}

  void add(const traces::TraceTable::Changes& changes, Instant at);
  void close();  // ends the alerts that are firing

  std::vector<Alert> take_new_alerts();
  [[nodiscard]] std::vector<Alert> latest_alerts(TenantId viewer) const;  // oldest first
  [[nodiscard]] std::vector<Subject> subjects(TenantId viewer) const;
  [[nodiscard]] std::string render_metrics(TenantId viewer);

 private:
  struct Followed : Subject {
    std::optional<results::BudgetAlarm> alarm;
    std::vector<std::unique_ptr<results::Metrics::Meter>> meters;  // none before its first record
  };

  Followed& follow(const Record& record);
  void announce(Followed& followed, const std::optional<results::Alert>& alert);

  Run run_;
  mutable std::mutex mutex_;
  std::map<TenantId, results::Metrics> metrics_;
  std::map<std::int64_t, Followed> followed_;     // by result
  std::map<TenantId, std::deque<Alert>> latest_;  // by viewer
  std::vector<Alert> new_alerts_;
  std::int64_t alerts_ = 0;
};

}  // namespace tokenpace::collect
