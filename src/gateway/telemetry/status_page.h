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
  // Which of the requests on the page have ended lately.
  struct Present {
    WallTime from;
    std::int64_t first_id = INT64_MAX;
    bool has_all = true;
    std::optional<WallTime> last_ended_at;

    bool add(const Record& record);
  };

  [[nodiscard]] Run run_for(TenantId viewer) const;
  results::RunSummary read(const TrafficStats::Snapshot& traffic, TenantId viewer,
                           Present& present);
  results::RunSummary read_present(const TrafficStats::Snapshot& traffic, TenantId viewer,
                                   Present present);

  std::string path_;
  Run run_;
  std::optional<Duration> retention_;
  Telemetry& telemetry_;
  std::function<GatewayStatus()> gateway_status_;
  std::unique_ptr<store::Database> database_;
  results::LivePages pages_;
};

}  // namespace tokenpace::telemetry
