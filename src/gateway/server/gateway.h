#pragma once

// The gateway as a whole: it starts the workers, reloads the configuration, drains and stops.

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/cluster/replica.h"
#include "gateway/console/console.h"
#include "gateway/ownership/resource_store.h"
#include "gateway/server/finding_sync.h"
#include "gateway/server/spend_store.h"
#include "gateway/server/worker_thread.h"
#include "gateway/techniques/batch/api_server.h"
#include "gateway/techniques/batch/runner.h"
#include "gateway/techniques/keep_warm/keep_warm.h"
#include "gateway/telemetry/telemetry.h"
#include "net/acceptor.h"

namespace tokenpace::gateway {

struct GatewaySettings {
  std::string host = "127.0.0.1";
  std::uint16_t port = 4000;
  std::vector<std::string> allowed_hosts;
  std::int64_t threads = 1;
  std::int64_t max_body_bytes = std::int64_t{32} << 20U;
  std::optional<std::int64_t> max_buffered_bytes;
  std::int64_t max_connections = 10'000;
  Duration client_timeout = 30s;
  telemetry::TelemetrySettings telemetry;
  std::optional<redis::ServerAddress> cluster;
  console::Explain explain;

  // A batch's line is held three times, and no tenant may take the whole budget.
  [[nodiscard]] std::int64_t least_buffer_limit() const { return 4 * max_body_bytes; }
  [[nodiscard]] std::int64_t buffer_limit() const {
    return max_buffered_bytes.value_or(std::max(std::int64_t{1} << 30U, least_buffer_limit()));
  }
  [[nodiscard]] bool on_loopback() const { return net::listens_on_loopback(host); }
};

// Serves from its own threads for as long as it lives. Its methods are for the thread that made it.
class Gateway {
 public:
  Gateway(const GatewaySettings& settings, Setup setup, telemetry::Log& log);  // Throws Error.
  ~Gateway() { stop(); }

  [[nodiscard]] const std::string& url() const { return url_; }
  // How many stored requests its forecasts were seeded from.
  [[nodiscard]] std::int64_t seeds() const { return seeds_; }

  // Returns when every thread uses the new setup. Throws Error, and has then changed nothing.
  void reload(Setup setup);

  void log_health();  // what has changed since the last call

  void begin_drain();  // takes no more connections
  bool drained(Duration patience);
  void stop();  // ends what is still open, and stores every record

  [[nodiscard]] telemetry::GatewayStatus gateway_status();
  [[nodiscard]] telemetry::GatewayStatus status_with_silences();  // which looks at every request
  [[nodiscard]] std::vector<telemetry::RouteTrouble> troubles(
      const telemetry::GatewayStatus& status) {
    return telemetry_.troubles(status, telemetry::everyone);
  }
  void share(telemetry::AlertState state);
  // Absent while the other replicas cannot be heard.
  [[nodiscard]] std::optional<std::vector<telemetry::AlertState>> others_alerts() const;
  struct Totals {
    std::int64_t dropped_records = 0;
  };
  [[nodiscard]] Totals totals() const { return {telemetry_.dropped_records()}; }

 private:
  void open_spend_store(const ConfigSnapshot& snapshot);
  void open_batch_api(const ConfigSnapshot& snapshot);
  void adopt(const std::shared_ptr<const ConfigSnapshot>& snapshot);
  [[nodiscard]] std::shared_ptr<const ConfigSnapshot> snapshot();
  void seed(const ConfigSnapshot& snapshot, const ConfigSnapshot* earlier);

  std::string database_path_, local_path_, batch_store_path_;
  telemetry::Telemetry telemetry_;
  FindingSync finding_sync_;
  SharedState shared_state_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const ConfigSnapshot> snapshot_;  // under the mutex
  std::size_t draining_ = 0;                        // likewise
  std::optional<ResourceStore> resource_store_;
  std::optional<SpendStore> spend_store_;  // once there are keys
  std::optional<Replica> replica_;
  Services services_;
  std::vector<std::unique_ptr<WorkerThread>> threads_;
  std::optional<keep_warm::Warmer> warmer_;  // on the first worker
  std::unique_ptr<batch::BatchApi> batch_api_;
  std::unique_ptr<batch::BatchRunner> runner_;
  std::optional<console::Console> console_;
  std::optional<net::Acceptor> acceptor_;    // on the first worker's loop
  std::map<std::string, WallTime> ejected_;  // since when; changed under the mutex
  std::size_t accepted_ = 0;
  std::int64_t seeds_ = 0;
  std::string url_;
  std::jthread syncing_findings_;
};

}  // namespace tokenpace::gateway
