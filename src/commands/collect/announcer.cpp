#include "commands/collect/announcer.h"

#include <algorithm>
#include <utility>

#include "commands/watch/driver.h"
#include "results/alerts/alert.h"

namespace tokenpace::collect {

using Kind = watch::WatchWorld::Kind;

Announcer::Announcer(const std::optional<std::pair<Target, net::Route>>& webhook) {
  if (webhook) webhook_.emplace(webhook->first, webhook->second);
}

void Announcer::warn(int kind, std::string message, Duration quiet) {
  const std::scoped_lock lock(mutex_);
  Instant& until = quiet_until_[kind];
  if (now() < until) return;
  until = now() + quiet;
  warnings_.push_back(std::move(message));
}

void Announcer::warn_of(const traces::Refusal& refusal) {
  const bool of_a_setting = refusal.status == 404 || refusal.status == 505;
  warn(refusal.status, refusal.message, of_a_setting ? Duration(365 * 24h) : 1min);
}

void Announcer::warn_of(const store::WriterEvent& event) {
  using enum store::WriterEvent::Kind;
  std::string message = "The store has failed: " + event.cause;
  if (event.kind == store_replaced)
    message =
        "The store's file was deleted or replaced, with this run's earlier records in it. The run "
        "goes on in the new one.";
  if (event.kind == store_away || event.kind == store_back) message = event.spool_message();
  warn(static_cast<int>(event.kind), message, 1min);
}

void Announcer::print_warnings() {
  for (const auto& [id, last, problem] :
       webhook_ ? webhook_->take_attempts() : std::vector<results::Webhook::Attempt>{}) {
    if (!problem.empty()) warn(last ? -1 : -2, results::webhook_warning(problem, last), 1min);
  }
  std::unique_lock lock(mutex_);
  const std::vector<std::string> warnings = std::exchange(warnings_, {});
  lock.unlock();
  for (const std::string& warning : warnings) watch::print_event(Kind::warning, warning);
}

void Announcer::announce(Activity& activity, const traces::Receiver& receiver) {
  if (!any_came_ && std::ranges::any_of(receiver.counts(), [](const auto& entry) {
        return entry.second.accepted > 0;
      })) {
    any_came_ = true;
    watch::print_event(Kind::probe, "The first traces have come.");
  }
  for (Activity::Alert& alert : activity.take_new_alerts()) {
    watch::print_event(alert.firing ? Kind::firing : Kind::resolved, alert.message);
    if (webhook_) webhook_->send(std::move(alert.id), std::move(alert.json));
  }
  print_warnings();
}

void Announcer::finish(Activity& activity, const traces::Receiver& receiver) {
  activity.close();
  announce(activity, receiver);
  if (webhook_) webhook_->finish();
  print_warnings();
}

}  // namespace tokenpace::collect
