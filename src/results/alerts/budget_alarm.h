#pragma once
// Turns the settled records of one kind of task, or of one model, into alerts.
#include <optional>

#include "results/alerts/monitor.h"

namespace tokenpace::results {

// The monitor weighs records and not time, so in heavy traffic a lull of a second would end an
// incident and the next miss begin another. A recovery is therefore announced once it has lasted.
class BudgetAlarm {
 public:
  static constexpr Duration lasting = 1min;

  explicit BudgetAlarm(std::optional<Budget> budget) : monitor_(std::move(budget), std::nullopt) {}

  std::optional<Alert> add(const Record& record, Instant at);
  std::optional<Alert> wait_until(Instant at);
  std::optional<Alert> close(WallTime at);  // since no more will come

  [[nodiscard]] bool broken() const { return since_.has_value(); }

 private:
  std::optional<Alert> recover();

  Monitor monitor_;
  std::optional<WallTime> since_;  // of the incident that has been announced
  std::optional<Alert> recovery_;
  Instant recovered_at_;
};

}  // namespace tokenpace::results
