#pragma once
// What load a generator is to send, and within what limits.

#include <atomic>
#include <cstdint>
#include <optional>

#include "llm/client/call.h"
#include "loadgen/generator/cost_limiter.h"
#include "loadgen/generator/rate_limiter.h"
#include "loadgen/generator/request_limiter.h"
#include "loadgen/generator/schedule.h"
#include "loadgen/generator/share.h"
#include "loadgen/generator/task_feed.h"

namespace tokenpace::loadgen {

// What a generator shares with others. It must outlive them.
struct SharedLimits {
  RateLimiter& rate_limiter;
  CostLimiter& cost_limiter;
  std::atomic<std::int64_t>& next_id;
};

struct LoadPlan {
  net::Route route;
  llm::CallSettings call;
  std::optional<Price> price;
  TaskFeed::Source tasks;
  SendLimits limits;
  std::int64_t threads = 1;
  bool warm_connections = true;

  // A closed loop has this many virtual users, each beginning its next task when its last has
  // ended. An open loop begins each task at its own time, or when fewer than this many are under
  // way.
  std::optional<std::int64_t> concurrency = 1;
  std::optional<double> open_rate;  // about how many a second; absent in a closed loop
  std::int64_t most_open = 1'000'000;
  Duration ramp{};                       // of a closed loop
  Duration stagger{};                    // over which its virtual users begin each round, if longer
  Duration idle{};                       // before each of a closed loop's tasks
  std::optional<ScheduleRule> schedule;  // replaces a closed loop's single virtual user
  bool keep_answers = false;

  // Where other processes send the rest. All of the above is this one's part.
  Share share;
  std::optional<std::string> region;
};

}  // namespace tokenpace::loadgen
