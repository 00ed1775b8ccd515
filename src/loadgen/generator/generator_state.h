#pragma once
// The state that a generator's threads share.

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "loadgen/generator/plan.h"
#include "model/run.h"

namespace tokenpace::loadgen {

// A task under way.
struct Job {
  Task task;
  RequestLimiter::Claim claim;
  std::int64_t step = 0;
  std::optional<std::int64_t> first_id;
  Instant due;       // of the present request
  Duration paced{};  // how long it was held for the user's quota
  RateLimiter::Pass pass;
  std::optional<Instant> queued_at;  // set where it had to wait for the concurrency cap
  WallTime began;
  double off_the_clock_ms = 0;

  // Of one call of a recorded task.
  bool admitted = false;  // by the rate limiter, with its task
  std::function<void(std::optional<Record>, Instant)> hand_back;
};

// None of it is touched while a token is handled.
struct GeneratorState {
  GeneratorState(LoadPlan load, SharedLimits usage);

  void halt(StopReason why);  // Takes the mutex.
  void keep(Record ended);    // The same.
  [[nodiscard]] bool at_rest() const;

  const LoadPlan plan;
  SharedLimits shared_limits;
  TaskFeed feed;

  std::mutex mutex;  // guards the members below
  std::condition_variable changed;
  RequestLimiter request_limiter;
  std::vector<Record> records;
  std::vector<WallTime> starts;  // of a round that others share
  bool joined = false;
  std::int64_t next_position = 0;
  std::int64_t in_flight = 0;
  std::int64_t admitted_tasks = 0;  // an open loop's tasks that its concurrency cap has admitted
  std::deque<Job> queue;            // and those that wait for it
  std::size_t queued_bytes = 0;
  Instant round_start;
  std::optional<Instant> origin;  // of an open loop's schedule; rate limiting postpones it
  Instant held_until;
  std::int64_t warming;
  std::int64_t dry = 0;  // threads for which the feed has no more tasks
  std::optional<StopReason> halted;
  std::exception_ptr failure;
};

}  // namespace tokenpace::loadgen
