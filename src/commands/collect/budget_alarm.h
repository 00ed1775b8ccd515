#pragma once
// Turns the settled records of one kind of task, or of one model, into alerts.
#include <optional>

#include "commands/watch/monitor.h"

namespace tokenpace::collect {

// The monitor weighs records and not time, so in heavy traffic a lull of a second would end an
// incident and the next miss begin another. A recovery is therefore announced once it has lasted.
class BudgetAlarm {
 public:
  static constexpr Duration lasting = 1min;

  explicit BudgetAlarm(std::optional<Budget> budget) : monitor_(std::move(budget), std::nullopt) {}

  std::optional<watch::Alert> add(const Record& record, Instant at);
  std::optional<watch::Alert> wait_until(Instant at);
  std::optional<watch::Alert> close(WallTime at);  // since no more will come

  [[nodiscard]] bool broken() const { return since_.has_value(); }

 private:
  std::optional<watch::Alert> recover();

  watch::Monitor monitor_;
  std::optional<WallTime> since_;  // of the incident that has been announced
  std::optional<watch::Alert> recovery_;
  Instant recovered_at_;
};

}  // namespace tokenpace::collect
