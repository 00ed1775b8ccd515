#pragma once

// The gateway's live status page.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "gateway/telemetry/telemetry.h"
#include "results/render/page.h"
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

// Makes each viewer's live page from the store, on a thread of its own, and at most once a second.
class StatusPage {
 public:
  StatusPage(const TelemetrySettings& settings, Telemetry& telemetry,
             std::function<GatewayStatus()> gateway_status);
  ~StatusPage();

  // From any thread. `answer` is called on the page's own thread.
  void ask(TenantId viewer, bool data_only, std::function<void(std::string)> answer);

 private:
  struct Question {
    TenantId viewer = everyone;
    bool data_only = false;
    std::function<void(std::string)> answer;
  };

  struct View {
    results::RunSummary summary;
    results::Page page;
    std::string data, html;  // each made when it is first asked for
    Instant stale_at;
  };

  void run();
  const std::string& text_for(const Question& question);
  void refresh(View& view, TenantId viewer);
  results::RunSummary read(const TrafficStats::Snapshot& traffic, TenantId viewer);

  std::string path_;
  Run run_;
  std::optional<Duration> retention_;
  Telemetry& telemetry_;
  std::function<GatewayStatus()> gateway_status_;
  std::unique_ptr<store::Database> database_;
  std::map<TenantId, View> views_;  // of those who have asked lately
  BoundedQueue<Question> questions_{100'000};
  std::thread thread_;
};

}  // namespace tokenpace::telemetry
