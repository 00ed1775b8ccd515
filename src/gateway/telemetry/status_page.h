#pragma once

// The gateway's live status page.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gateway/telemetry/telemetry.h"
#include "results/export/live_pages.h"
#include "store/database.h"

namespace tokenpace::telemetry {

// The gateway's state at one moment.
struct GatewayStatus {
  struct Route {
    std::string name;
    std::optional<std::string> budget;
    std::int64_t queued = 0;
    bool semantic_paused = false;
  };
  struct Target {
    std::string name;
    std::int64_t in_flight = 0;
    bool ejected = false, paused = false;
    std::string_view cause;  // of its ejection
  };
  struct Cluster {
    bool up = false;
    std::int64_t replicas = 1;
  };

  std::vector<Route> routes;
  std::vector<Target> targets;
  std::optional<Cluster> cluster;
};

// Makes each viewer's live page from the store.
class StatusPage {
 public:
  StatusPage(const TelemetrySettings& settings, Telemetry& telemetry,
             std::function<GatewayStatus()> gateway_status);

  // From any thread. `answer` is called on the page's own thread.
  void ask(TenantId viewer, bool data_only, std::function<void(std::string)> answer) {
    pages_.ask(viewer, data_only, std::move(answer));
  }

 private:
  void refresh(results::LivePages::View& view, TenantId viewer);
  results::RunSummary read(const TrafficStats::Snapshot& traffic, TenantId viewer);

  std::string path_;
  Run run_;
  std::optional<Duration> retention_;
  Telemetry& telemetry_;
  std::function<GatewayStatus()> gateway_status_;
  std::unique_ptr<store::Database> database_;
  results::LivePages pages_;
};

}  // namespace tokenpace::telemetry
