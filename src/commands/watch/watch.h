#pragma once
// The main loop of `watch`, which schedules probes, stores them and raises alerts.
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "commands/watch/daily_spend.h"
#include "commands/watch/journal.h"
#include "commands/watch/status_page.h"
#include "commands/watch/watched_target.h"
#include "results/export/metrics.h"
#include "results/export/page_server.h"
#include "results/export/webhook.h"

namespace tokenpace::watch {

struct WatchSettings {
  static constexpr Duration usual_retention = 30 * 24h;
  static constexpr Duration for_ever = Duration::max();

  std::optional<std::string> name, command;
  Tags tags;
  Duration every = 1min;
  double shift_share = 0.25;
  std::optional<double> daily_usd, max_usd;
  std::optional<Duration> retention;       // absent: as this watch last had it
  std::optional<std::int64_t> max_probes;  // to each target
  std::optional<Duration> duration;
  std::optional<std::int64_t> seed;
  std::string database_path;
  std::string host = "127.0.0.1";
  std::uint16_t port = 4001;
  results::PageServer::Access access;
  std::optional<std::pair<Target, net::Route>> webhook;
};

// The clock, log and interrupts of a watch. `interrupted` is called from several threads.
struct WatchWorld {
  enum class Kind : std::uint8_t { probe, warning, firing, resolved };

  std::function<WallTime()> now;
  std::function<void(WallTime)> sleep_until;  // or for less
  std::function<bool()> interrupted;
  std::function<void(Kind, const std::string&)> log;
};

// Probes targets for as long as it is left to. The same targets, requests and tags, or the same
// name, carry on the same stored run.
class Watch {
 public:
  Watch(WatchSettings settings, const std::vector<loadgen::BenchmarkSpec>& specs,
        WatchWorld world);  // Throws Error.
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  [[nodiscard]] const results::PageServer& server() const { return *server_; }
  [[nodiscard]] const Run& stored_run() const { return run_; }
  [[nodiscard]] std::int64_t earlier_probes() const { return earlier_probes_; }
  [[nodiscard]] bool any_succeeded() const { return any_succeeded_; }
  [[nodiscard]] Duration retention() const { return retention_; }

  // Until a limit or an interrupt. False where something could not be stored. Throws Error.
  bool run();

 private:
  [[nodiscard]] bool busy() const;
  [[nodiscard]] bool reached_max_probes(const WatchedTarget& watched) const;
  void lock_run();
  void restore();
  void close_what_was_dropped(const std::vector<ResultInfo>& stored);
  void resend_open_alerts();
  void warn_of_other_watches();
  WallTime launch_what_is_due(WallTime at);
  void hold(WatchedTarget& watched);
  void launch(WatchedTarget& watched, const ProbeSender::Need& need, WallTime at);
  void plan_next_probe(WatchedTarget& watched, WallTime at);
  void count_overdue(WatchedTarget& watched);
  void collect(WatchedTarget& watched);
  void take(WatchedTarget& watched, Record record, const results::CountedMisses& counted);
  std::string announce(const Conditions& conditions, const results::Alert& alert,
                       std::int64_t number);  // gives its message
  void collect_webhook_results();
  void prune(WallTime at);
  void set_warning(const std::string& code, const std::optional<std::string>& message);
  std::optional<Error> flush();
  void save();
  void publish();

  WatchSettings settings_;
  WatchWorld world_;
  Run run_;
  std::unique_ptr<store::Database> database_;
  Journal journal_;
  DailySpend spend_;
  Duration retention_;
  Random random_;
  std::int64_t next_id_ = 0, earlier_probes_ = 0;
  double spent_usd_ = 0;  // by this process
  std::vector<store::StoredAlert> alerts_, unsent_;
  std::vector<Warning> warnings_;
  WallTime prune_at_, held_at_;
  std::atomic<bool> halting_ = false;
  bool ending_ = false;
  bool lost_any_ = false;
  bool any_succeeded_ = false;

  results::Metrics metrics_;
  StatusPage status_page_;
  std::list<WatchedTarget> watched_targets_;
  std::optional<results::Webhook> webhook_;
  std::optional<results::PageServer> server_;
};

}  // namespace tokenpace::watch
