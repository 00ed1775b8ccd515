#pragma once
// A simulated client, which takes one task at a time through its requests and records each.

#include <functional>
#include <optional>

#include "loadgen/generator/generator_state.h"

namespace tokenpace::loadgen {

class TaskPlayer;

class VirtualUser {
 public:
  // `on_free` gets the time at which the task ended. It must not begin another before it returns.
  VirtualUser(GeneratorState& state, net::Loop& loop, llm::Client& client,
              std::function<void(Instant)> on_free);
  ~VirtualUser();

  // The job must already be admitted by the request limiter and the rate limiter.
  void begin(Job job);
  // For one call of a recorded task, which asks the rate limiter when its time has come.
  void begin_at(Job job, Instant at);
  void cancel();

  [[nodiscard]] bool failing() const { return failures_in_a_row_ >= 2; }
  [[nodiscard]] bool succeeded() const { return failures_in_a_row_ == 0; }
  [[nodiscard]] Duration last_first_token() const { return last_first_token_; }
  // Nothing while it has no task. Between two steps, a task counts as being answered.
  [[nodiscard]] std::optional<PendingRequest> open_request() const;

 private:
  void send();
  void label(Record& record);
  void ended(llm::Call::Outcome outcome);
  void prepare_next_step(std::string reply);
  void pace_next_step();
  void finish(std::optional<Record> last, Instant at);

  GeneratorState& state_;
  const LoadPlan& plan_;
  net::Loop& loop_;
  llm::Client& client_;
  std::function<void(Instant)> on_free_;
  std::unique_ptr<TaskPlayer> player_;
  std::unique_ptr<llm::Call> call_;
  net::Timer pause_;
  std::optional<Job> job_;
  Instant begun_at_;
  std::int64_t id_ = 0, position_ = 0, others_in_flight_ = 0;
  double reserved_usd_ = 0;
  int failures_in_a_row_ = 0;
  Duration last_first_token_{};
};

// Asks the rate limiter to admit a request. Returns the time to ask again where it must wait, and
// Instant::max() where the quota is exhausted.
std::optional<Instant> pace(GeneratorState& state, const Request& request, RateLimiter::Pass& pass);

}  // namespace tokenpace::loadgen
