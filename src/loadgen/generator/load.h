#pragma once
// The interface through which a runner drives a load, local or distributed.

#include <optional>
#include <vector>

#include "model/record.h"
#include "model/run.h"

namespace tokenpace::loadgen {

struct PollResult {
  std::vector<Record> records;  // those that ended since the last poll
  std::int64_t in_flight = 0;
  std::int64_t tasks_begun = 0;
  std::int64_t reach = 0;           // as in Share
  std::optional<Duration> elapsed;  // absent until the warm-up is over
  bool held = false;                // for the user's quota
  bool at_rest = false;
  std::optional<StopReason> ending;  // why no round can follow
  std::vector<Warning> notes;        // on the whole load so far

  // Where the load is shared: when each request since the last poll was sent, up to `as_of`.
  std::vector<WallTime> starts;
  WallTime as_of;
};

// The requests of one result, from this process or from several. The owner starts each round,
// collects the records and decides when to stop. Connections stay open between rounds.
class Load {
 public:
  Load() = default;
  virtual ~Load() = default;
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;

  // Of this many tasks, or of as many as the limits allow. Only while at rest.
  virtual void start_round(std::optional<std::int64_t> tasks) = 0;
  // Open tasks run to their end: cutting them would hide the slow ones.
  virtual void end_round() = 0;
  virtual void cancel() = 0;  // Open requests are recorded as cancelled.
  // Waits up to `patience`, or until it is at rest. Rethrows what a thread threw.
  virtual PollResult poll(Duration patience) = 0;
};

}  // namespace tokenpace::loadgen
