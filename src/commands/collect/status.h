#pragma once
// What one viewer is shown of `collect`: its live page, and its metrics.
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "commands/collect/activity.h"
#include "results/export/live_pages.h"
#include "results/summary/summary.h"
#include "traces/receiver/receiver.h"

namespace tokenpace::collect {

// The page's figures are read from the store, as a report's are.
class LiveStatus {
 public:
  static constexpr std::int64_t most_shown = 20'000;  // records of one result

  struct Settings {
    std::string database_path;
    Run run;
    std::optional<Duration> retention;
  };

  LiveStatus(Settings settings, Activity& activity, const traces::Receiver& receiver)
      : settings_(std::move(settings)), activity_(activity), receiver_(receiver) {}

  [[nodiscard]] std::string metrics(TenantId viewer) const;
  results::LivePages::Reply page(const results::LivePages::Question& question);  // from one thread

 private:
  [[nodiscard]] traces::Receiver::Counts counts(TenantId viewer) const;

  Settings settings_;
  Activity& activity_;
  const traces::Receiver& receiver_;
  std::unique_ptr<store::Database> database_;
  std::map<TenantId, results::RunSummary> summaries_;  // the last that could be read
};

}  // namespace tokenpace::collect
