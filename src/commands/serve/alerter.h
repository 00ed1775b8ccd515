#pragma once
// Logs the gateway's alerts, and posts them to its webhook.
#include <optional>
#include <utility>
#include <vector>

#include "gateway/server/gateway.h"
#include "gateway/telemetry/incidents.h"
#include "results/export/webhook.h"

namespace tokenpace::serve {

class Alerter {
 public:
  Alerter(gateway::Gateway& gateway, const Run& run,
          const std::optional<std::pair<Target, net::Route>>& webhook, telemetry::Log& log);

  void check();  // call it often; it looks once a second
  void close();

 private:
  void send(std::vector<telemetry::AlertLog::Notice> notices);
  void log_failures();

  gateway::Gateway& gateway_;
  Run run_;
  telemetry::Log& log_;
  telemetry::AlertLog alert_log_;
  std::optional<results::Webhook> webhook_;
  Instant next_at_ = now() + 2s;  // by when it has heard what the other replicas have announced
};

}  // namespace tokenpace::serve
