#include "commands/serve/alerter.h"

#include "results/alerts/alert.h"

namespace tokenpace::serve {

Alerter::Alerter(gateway::Gateway& gateway, const Run& run,
                 const std::optional<std::pair<Target, net::Route>>& webhook, telemetry::Log& log)
    : gateway_(gateway), run_(run), log_(log), alert_log_(run, webhook.has_value()) {
  if (webhook) webhook_.emplace(webhook->first, webhook->second);
}

void Alerter::check() {
  if (now() < next_at_) return;
  next_at_ = now() + 1s;
  const telemetry::GatewayStatus status = gateway_.status_with_silences();
  const WallTime at = wall_now();
  send(alert_log_.update(telemetry::incidents_in(gateway_.troubles(status), status, run_, at),
                         gateway_.others_alerts(), at));
  gateway_.share(alert_log_.state());
  log_failures();
}

void Alerter::close() {
  send(alert_log_.close(gateway_.others_alerts(), wall_now()));
  // So that a replica which stops just after this one does not leave the ending to it.
  telemetry::AlertState last = alert_log_.state();
  last.has_webhook = false;
  gateway_.share(std::move(last));
  if (webhook_) webhook_->finish();
  log_failures();
}

void Alerter::send(std::vector<telemetry::AlertLog::Notice> notices) {
  using Level = telemetry::Log::Level;
  for (auto& [firing, id, message, json] : notices) {
    log_.event(firing ? Level::warning : Level::info, firing ? "alert" : "alert_resolved", message,
               {{"id", id}});
    if (webhook_) webhook_->send(std::move(id), std::move(json));
  }
}

void Alerter::log_failures() {
  if (!webhook_) return;
  for (const auto& [id, last, problem] : webhook_->take_attempts()) {
    if (!problem.empty())
      log_.event(telemetry::Log::Level::error, "webhook_failed",
                 results::webhook_warning(problem, last), {{"id", id}});
  }
}

}  // namespace tokenpace::serve
