#pragma once
#include <memory>
#include <optional>
#include <vector>

#include "core/run.h"
#include "load/plan.h"

namespace tokenpace {

struct Floor;
class Worker;

// Sends a load from threads of its own. The owner starts each round, collects the records and
// decides when to stop. Connections stay open between rounds.
class Generator {
 public:
  Generator(LoadPlan plan, Ledger ledger);
  ~Generator();
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  // Of this many tasks, or of as many as the limits allow. Only while at rest.
  void start_round(std::optional<std::int64_t> tasks);
  void end_round();  // Open tasks run to their end: cutting them would hide the slow ones.
  void cancel();     // Open requests are recorded as cancelled.

  struct Harvest {
    std::vector<Record> records;  // those that ended since the last harvest
    std::int64_t in_flight = 0;
    std::int64_t tasks_begun = 0;
    std::optional<Duration> elapsed;  // absent until the warm-up is over
    bool held = false;                // for the user's quota
    bool at_rest = false;
    std::optional<Ending> ending;  // why no round can follow
  };
  // Waits up to `patience`, or until it is at rest. Rethrows what a thread threw.
  Harvest harvest(Duration patience);

 private:
  std::unique_ptr<Floor> floor_;
  std::vector<std::unique_ptr<Worker>> workers_;
  bool round_to_start_ = false;
};

}  // namespace tokenpace
