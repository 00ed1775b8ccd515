#pragma once
// The state of one target of a watch.
#include <list>
#include <optional>
#include <string>

#include "base/random.h"
#include "commands/watch/step.h"
#include "results/alerts/monitor.h"

namespace tokenpace::watch {

// The same for the same target under the same requests, whatever the budget or the schedule.
std::string watched_key(const loadgen::BenchmarkSpec& spec);

// From half the interval to one and a half times it, so that nothing periodic keeps step with it.
WallTime::duration jittered(Duration every, Random& random);

// What a watch stores of one target.
struct WatchedTargetState {
  [[nodiscard]] std::string state() const;
  void restore(Json state);

  results::Monitor monitor;
  ResultInfo info;
  std::int64_t position = 0, round = 0;
  std::string message;  // of the alert that is firing
};

struct WatchedTarget : WatchedTargetState {
  static constexpr std::size_t most_open = 16;

  WatchedTarget(const loadgen::BenchmarkSpec& spec, double shift_share);

  void remember(const ResultInfo& stored);  // what calibration found last time
  void adopt(ResultInfo calibrated);
  [[nodiscard]] bool busy() const { return !steps.empty(); }
  // Is what it has open so late that the next probe must not wait for it?
  [[nodiscard]] bool hangs() const;
  // Can a probe be sent beside those that are open?
  [[nodiscard]] bool can_overlap() const {
    return !steps.front().calibrating && sender.can_overlap();
  }
  // Is the next probe free to go, when it is due?
  [[nodiscard]] bool free() const;
  void make_room();
  void note_ended(const Record& record, WallTime at);
  [[nodiscard]] bool unmeasured() const { return refusals >= 5; }

  std::string key;
  const Target& target;  // which the sender may change while it is at work
  ProbeSender sender;

  WallTime due, planned_at;
  std::int64_t probes = 0;                   // by this process
  bool held = false;                         // by the daily cap
  std::optional<Record> last, last_success;  // by when they were sent
  std::int64_t refusals = 0;  // of the last probes in a row, by the user's own rate limit

  std::list<Step> steps;  // oldest first; last, so that they have ended before the sender goes
};

}  // namespace tokenpace::watch
