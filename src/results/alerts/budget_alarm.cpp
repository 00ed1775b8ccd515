#include "results/alerts/budget_alarm.h"

#include <algorithm>
#include <utility>

namespace tokenpace::results {

std::optional<Alert> BudgetAlarm::add(const Record& record, Instant at) {
  latest_ = std::max(latest_, record.started_at);
  if (record.status != Status::ok && record.status != Status::cancelled) last_error_ = record.error;
  if (suspicion_ && Monitor::counts(record)) {
    const Outcome outcome = outcome_of(sample_of(record), suspicion_->clause.value_or(Clause{}));
    suspicion_->probes += outcome == Outcome::met || outcome == Outcome::missed ? 1 : 0;
    suspicion_->misses += outcome == Outcome::missed ? 1 : 0;
  }
  if (std::optional<Alert> alert = monitor_.add(record); alert && !alert->firing()) {
    lull_ = std::move(alert);
  } else if (alert && !suspicion_) {
    suspect(*alert, at);
  }
  return decide(at);
}

std::optional<Alert> BudgetAlarm::wait_until(Instant at) { return decide(at); }

void BudgetAlarm::suspect(const Alert& alert, Instant at) {
  suspicion_ = alert;
  suspected_at_ = at;
  lull_.reset();
}

bool BudgetAlarm::misses_too_often() const {
  return suspicion_ && static_cast<double>(suspicion_->misses) >
                           static_cast<double>(suspicion_->probes) *
                               suspicion_->clause.value_or(Clause{}).allowed_miss_rate();
}

std::optional<Alert> BudgetAlarm::confirm(Instant at) {
  const std::optional<Alert> trouble = monitor_.trouble(latest_, last_error_);
  std::optional<Alert> alert = misses_too_often() ? suspicion_ : std::nullopt;
  if (!lull_ && trouble) alert = trouble;
  suspicion_.reset();
  if (!alert) {
    if (trouble) suspect(*trouble, at);
    return std::nullopt;
  }
  recovery_.reset();
  if (since_) return std::nullopt;
  since_ = alert->since;
  return alert;
}

// An exporter that catches up sends many minutes of traces at once, so their times count too.
std::optional<Alert> BudgetAlarm::decide(Instant at) {
  const auto has_lasted = [&](const Alert& alert, Instant from, Duration time) {
    return at - from >= time || latest_ - alert.at >= time;
  };
  std::optional<Alert> alert;
  if (suspicion_ && has_lasted(*suspicion_, suspected_at_, confirmed_after)) alert = confirm(at);
  if (since_ && !recovery_ && monitor_.announced() == Monitor::Announced::nothing) {
    recovery_ = lull_;
    recovered_at_ = at;
  }
  const bool over =
      !alert && recovery_ && has_lasted(*recovery_, recovered_at_, lasting) && !misses_too_often();
  return over ? recover() : alert;
}

std::optional<Alert> BudgetAlarm::present() const {
  std::optional<Alert> alert = monitor_.trouble(latest_, last_error_);
  if (!alert) alert = recovery_;
  if (alert && since_) alert->since = *since_;
  return alert;
}

std::optional<Alert> BudgetAlarm::close(WallTime at) {
  if (since_ && !recovery_) recovery_ = monitor_.close(at);
  return recover();
}

std::optional<Alert> BudgetAlarm::recover() {
  if (recovery_) recovery_->since = since_.value_or(recovery_->since);
  since_.reset();
  return std::exchange(recovery_, std::nullopt);
}

}  // namespace tokenpace::results
