#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "call/call.h"
#include "load/quota.h"

namespace tokenpace {

struct LoadPlan {
  net::Route route;
  CallSettings call;
  std::function<std::string()> build_request;  // never called from two threads at once
  std::int64_t concurrency = 1;
  std::int64_t threads = 1;
  Duration ramp{};
  bool warm_connections = true;
  SendLimits limits;
};

// A fixed number of callers, each sending its next request when its last has ended. It runs on its
// own threads from construction; the owner collects the records and decides when to stop.
class ClosedLoop {
 public:
  explicit ClosedLoop(LoadPlan plan);
  ~ClosedLoop();
  ClosedLoop(const ClosedLoop&) = delete;
  ClosedLoop& operator=(const ClosedLoop&) = delete;

  struct Harvest {
    std::vector<Record> records;  // those that ended since the last harvest
    std::int64_t in_flight = 0;
    std::optional<Instant> started_at;
    bool finished = false;
  };
  // Waits up to `patience`, or until the last request has ended. Rethrows what a thread threw.
  Harvest harvest(Duration patience);

  void stop_sending();  // Open requests run to their end: cutting them would hide the slow ones.
  void cancel();        // Open requests are recorded as cancelled.

 private:
  struct Shared;
  class Worker;

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace tokenpace
