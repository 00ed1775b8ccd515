#pragma once
// Turns live traffic into alerts: the records of one route, one kind of task or one model.
#include <optional>

#include "results/alerts/monitor.h"

namespace tokenpace::results {

// The monitor weighs records and not time. In heavy traffic, a pause of a few milliseconds would
// begin an incident, and a lull of a second end it. So both are announced once they have lasted.
class BudgetAlarm {
 public:
  static constexpr Duration confirmed_after = 5s, lasting = 1min;

  explicit BudgetAlarm(std::optional<Budget> budget) : monitor_(std::move(budget), std::nullopt) {}

  std::optional<Alert> add(const Record& record, Instant at);
  std::optional<Alert> wait_until(Instant at);
  std::optional<Alert> close(WallTime at);  // since no more will come

  [[nodiscard]] bool broken() const { return since_.has_value(); }
  [[nodiscard]] bool recovering() const { return recovery_.has_value(); }
  // How things stand, announced or not: misses with their counts so far, or a recovery.
  [[nodiscard]] std::optional<Alert> present() const;

 private:
  void suspect(const Alert& alert, Instant at);
  [[nodiscard]] bool misses_too_often() const;
  std::optional<Alert> confirm(Instant at);
  std::optional<Alert> decide(Instant at);
  std::optional<Alert> recover();

  Monitor monitor_;
  WallTime latest_;  // start of a record
  std::optional<std::string> last_error_;
  std::optional<Alert> suspicion_;  // with the counts of all records since its misses began
  std::optional<Alert> lull_;       // the monitor's latest recovery, since the suspicion began
  Instant suspected_at_;
  std::optional<WallTime> since_;  // of the incident that has been announced
  std::optional<Alert> recovery_;
  Instant recovered_at_;
};

}  // namespace tokenpace::results
