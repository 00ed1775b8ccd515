// Tests of the alerts on live traffic, on a simulated clock.
#include "results/alerts/budget_alarm.h"

#include "support/expect.h"

namespace tokenpace::results {
namespace {

class TaskAlarm : public testing::Test {
 protected:
  // A hundred tasks a second.
  void add(int tasks, double ms) {
    for (int i = 0; i < tasks; ++i) {
      const Record task{
          .started_at = sent_at += 10ms, .total_ms = ms, .duration_ms = ms, .task_ms = ms};
      note(alarm.add(task, at));
    }
  }
  void note(const std::optional<Alert>& alert) {
    if (alert) events.push_back(alert->event);
  }

  BudgetAlarm alarm{parse_budget("task=3s")};
  WallTime sent_at{1'700'000'000s};
  Instant at;
  std::vector<AlertEvent> events;
};

using enum AlertEvent;

TEST_F(TaskAlarm, TroubleWithShortLullsIsOneIncident) {
  add(1'000, 2'000);
  EXPECT_THAT(events, IsEmpty());
  for (int spell = 0; spell < 5; ++spell) {
    add(50, 4'000);
    add(1'000, 2'000);
  }
  EXPECT_THAT(events, testing::ElementsAre(budget_broken));
  add(6'000, 2'000);
  note(alarm.close(sent_at));
  EXPECT_THAT(events, testing::ElementsAre(budget_broken, recovered));
}

TEST_F(TaskAlarm, APauseThatCostsFewerMissesThanTheBudgetAllowsIsNoIncident) {
  for (int spell = 0; spell < 20; ++spell) {
    add(10, 4'000);
    add(1'000, 2'000);
  }
  EXPECT_THAT(events, IsEmpty());
}

TEST_F(TaskAlarm, SuchPausesDoNotKeepAnIncidentOpen) {
  add(600, 4'000);
  for (int spell = 0; spell < 8; ++spell) {
    add(1'000, 2'000);
    add(10, 4'000);
  }
  EXPECT_THAT(events, testing::ElementsAre(budget_broken, recovered));
}

TEST_F(TaskAlarm, ARecoveryIsAnnouncedAfterAMinuteWithNoMoreTasks) {
  add(50, 4'000);
  note(alarm.wait_until(at += 5s));
  add(100, 2'000);
  note(alarm.wait_until(at + 59s));
  EXPECT_TRUE(alarm.broken());
  note(alarm.wait_until(at + 1min));
  EXPECT_THAT(events, testing::ElementsAre(budget_broken, recovered));
}

TEST_F(TaskAlarm, AStopClosesTheAlertThatIsFiring) {
  add(50, 4'000);
  note(alarm.wait_until(at + 5s));
  note(alarm.close(sent_at));
  EXPECT_THAT(events, testing::ElementsAre(budget_broken, no_longer_watched));
}

}  // namespace
}  // namespace tokenpace::results
