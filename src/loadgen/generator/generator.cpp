#include "loadgen/generator/generator.h"

#include <algorithm>
#include <utility>

#include "loadgen/generator/worker.h"

namespace tokenpace::loadgen {

Generator::Generator(LoadPlan plan, SharedLimits shared_limits)
    : state_(std::make_unique<GeneratorState>(std::move(plan), shared_limits)) {
  for (std::int64_t i = 0; i < state_->plan.threads; ++i) {
    workers_.push_back(std::make_unique<Worker>(*state_, i));
  }
}

// The feed's thread posts to the workers' loops, so it stops before they go.
Generator::~Generator() { state_->feed.stop(); }

void Generator::start_round(std::optional<std::int64_t> tasks) {
  const std::scoped_lock lock(state_->mutex);
  state_->request_limiter.open_round(tasks);
  round_to_start_ = true;
}

bool Generator::connected() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->warming == 0 || state_->failure;
}

void Generator::join_round(std::optional<std::int64_t> tasks, Instant at) {
  const LoadPlan& plan = state_->plan;
  const Share& share = plan.share;
  const std::scoped_lock lock(state_->mutex);
  state_->joined = true;
  state_->request_limiter.open_round(tasks ? std::optional(share.of(*tasks)) : tasks, at);
  // Ranks are staggered in a ramp, and in a schedule that is resumed.
  const bool first = state_->request_limiter.tasks_begun() == 0;
  Duration turn{};
  if (first && !plan.open_rate) turn = plan.ramp / plan.concurrency.value_or(1);
  if (!first && plan.open_rate) turn = from_ms(1e3 / *plan.open_rate);
  wake_workers(at + (turn / share.ranks * share.rank));
}

void Generator::wake_workers(Instant at) {
  state_->round_start = at;
  state_->origin = state_->request_limiter.tasks_begun() == 0 ? std::optional(at) : std::nullopt;
  for (const auto& worker : workers_) worker->start_round(at);
}

void Generator::end_round() {
  const std::scoped_lock lock(state_->mutex);
  state_->request_limiter.close_round();
}

void Generator::cancel() {
  state_->halt(StopReason::interrupted);
  for (const auto& worker : workers_) worker->cancel();
}

PollResult Generator::poll(Duration patience) {
  GeneratorState& state = *state_;
  state.feed.check();
  const Instant deadline = now() + patience;
  std::unique_lock lock(state.mutex);
  if (round_to_start_ &&
      state.changed.wait_until(lock, deadline, [&] { return state.warming == 0; })) {
    round_to_start_ = false;
    // Time for every thread to be notified.
    wake_workers(now() + (state.plan.threads > 1 || state.plan.open_rate ? 20ms : 0ms));
  }
  const bool at_rest =
      state.changed.wait_until(lock, deadline, [&] { return state.failure || state.at_rest(); });
  if (state.failure) std::rethrow_exception(state.failure);

  const Instant at = now();
  PollResult polled{.records = std::exchange(state.records, {}),
                    .in_flight = state.in_flight + std::ssize(state.queue),
                    .tasks_begun = state.request_limiter.tasks_begun(),
                    .reach = state.plan.share.reach(state.request_limiter.tasks_begun()),
                    .elapsed = state.request_limiter.elapsed(at),
                    .held = state.held_until > at + 500ms,
                    .at_rest = at_rest,
                    .ending = state.halted,
                    .starts = std::exchange(state.starts, {}),
                    .as_of = state.plan.call.epoch.date(at)};
  state.records.reserve(polled.records.size());  // a sender must not pay for reallocation
  if (!polled.ending && (state.request_limiter.spent(at) || state.dry == state.plan.threads)) {
    polled.ending = StopReason::limit;
  }
  return polled;
}

}  // namespace tokenpace::loadgen
