#pragma once
#include <future>
#include <optional>
#include <string>

#include "analysis/monitor.h"
#include "core/random.h"
#include "watch/sender.h"

namespace tokenpace {

// The same for the same target under the same requests, whatever the budget or the schedule.
std::string station_key(const Measurement& measurement);

// From half the interval to one and a half times it, so that nothing periodic keeps step with it.
WallTime::duration jittered(Duration every, Random& random);

// What a watch stores of one target.
struct StationState {
  [[nodiscard]] std::string state() const;
  void restore(Json state);

  Monitor monitor;
  ResultInfo info;
  std::int64_t position = 0, round = 0;
  std::string message;  // of the alert that is firing
};

// One target of a watch.
struct Station : StationState {
  Station(const Measurement& measurement, double shift_share);

  void remember(const ResultInfo& stored);  // what calibration found last time
  void adopt(ResultInfo calibrated);
  [[nodiscard]] bool at_work() const { return step.has_value(); }
  [[nodiscard]] bool unmeasured() const { return refusals >= 5; }

  std::string key;
  const Target& target;  // which the sender may change while it is at work
  Sender sender;

  WallTime due, planned_at;
  std::int64_t probes = 0;  // by this process
  bool held = false;        // by the daily cap
  std::optional<Record> last;
  std::int64_t refusals = 0;  // of the last probes in a row, by the user's own rate limit

  // Last, so that it has ended before what it uses is destroyed.
  struct Step {
    std::future<Sender::Outcome> outcome;
    WallTime at;
    std::int64_t day = 0;
    double set_aside_usd = 0;
  };
  std::optional<Step> step;
};

}  // namespace tokenpace
