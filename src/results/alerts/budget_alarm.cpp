#include "results/alerts/budget_alarm.h"

#include <utility>

namespace tokenpace::results {

std::optional<Alert> BudgetAlarm::add(const Record& record, Instant at) {
  std::optional<Alert> alert = monitor_.add(record);
  if (alert && alert->firing()) {
    recovery_.reset();
    if (since_) return std::nullopt;
    since_ = alert->since;
    return alert;
  }
  if (alert) {
    recovery_ = std::move(alert);
    recovered_at_ = at;
  }
  // An exporter that catches up sends many minutes of traces at once.
  return recovery_ && record.started_at - recovery_->at >= lasting ? recover() : std::nullopt;
}

std::optional<Alert> BudgetAlarm::wait_until(Instant at) {
  return recovery_ && at - recovered_at_ >= lasting ? recover() : std::nullopt;
}

std::optional<Alert> BudgetAlarm::close(WallTime at) {
  if (!recovery_) recovery_ = monitor_.close(at);
  return recover();
}

std::optional<Alert> BudgetAlarm::recover() {
  if (recovery_) recovery_->since = since_.value_or(recovery_->since);
  since_.reset();
  return std::exchange(recovery_, std::nullopt);
}

}  // namespace tokenpace::results
