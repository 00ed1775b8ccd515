#pragma once
// The current status of a watch, and its live page.
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "results/alerts/monitor.h"
#include "results/render/page.h"
#include "store/database.h"

namespace tokenpace::watch {

// The status of a watch at one moment.
struct WatchStatus {
  struct Target {
    ResultInfo info;
    results::Monitor::Announced announced = results::Monitor::Announced::nothing;
    bool shifted = false;
    std::string message;  // of the alert that is firing
    std::optional<Record> last;
    bool unmeasured = false;
  };
  Run run;
  WallTime at;
  std::vector<Target> watched_targets;
  std::vector<store::StoredAlert> alerts;  // oldest first
  std::optional<double> today_usd, daily_usd;
  Duration every{};
  std::optional<Duration> retention;
  std::vector<Warning> warnings;
};

// The live page. Its figures are read from the store, as a report's are.
class StatusPage {
 public:
  static constexpr std::int64_t most_probes = 20'160;  // of each target: two weeks, at one a minute

  explicit StatusPage(const std::string& database_path)
      : database_(store::Database::open(database_path, store::Database::live_patience)) {}

  void show(WatchStatus status);  // from any thread

  // From one thread. These throw Error.
  std::string page();
  std::string data();

 private:
  void refresh();

  std::mutex mutex_;
  std::optional<WatchStatus> fresh_;
  std::unique_ptr<store::Database> database_;
  results::RunSummary summary_;
  results::Page page_;
};

}  // namespace tokenpace::watch
