#include "loadgen/generator/generator.h"

#include <algorithm>
#include <utility>

#include "loadgen/generator/worker.h"

namespace tokenpace::loadgen {

Generator::Generator(LoadPlan plan, SharedLimits ledger)
    : floor_(std::make_unique<GeneratorState>(std::move(plan), ledger)) {
  for (std::int64_t i = 0; i < floor_->plan.threads; ++i) {
    workers_.push_back(std::make_unique<Worker>(*floor_, i));
  }
}

// The feed's thread posts to the workers' loops, so it stops before they go.
Generator::~Generator() { floor_->feed.stop(); }

void Generator::start_round(std::optional<std::int64_t> tasks) {
  const std::scoped_lock lock(floor_->mutex);
  floor_->gate.open_round(tasks);
  round_to_start_ = true;
}

bool Generator::connected() const {
  const std::scoped_lock lock(floor_->mutex);
  return floor_->warming == 0 || floor_->failure;
}

void Generator::join_round(std::optional<std::int64_t> tasks, Instant at) {
  const LoadPlan& plan = floor_->plan;
  const Share& share = plan.share;
  const std::scoped_lock lock(floor_->mutex);
  floor_->joined = true;
  floor_->gate.open_round(tasks ? std::optional(share.of(*tasks)) : tasks, at);
  // Ranks take their turns in a ramp, and in a schedule that is taken up again.
  const bool first = floor_->gate.tasks_begun() == 0;
  Duration turn{};
  if (first && !plan.open_rate) turn = plan.ramp / plan.concurrency.value_or(1);
  if (!first && plan.open_rate) turn = from_ms(1e3 / *plan.open_rate);
  wake_workers(at + (turn / share.ranks * share.rank));
}

void Generator::wake_workers(Instant at) {
  floor_->round_start = at;
  floor_->origin = floor_->gate.tasks_begun() == 0 ? std::optional(at) : std::nullopt;
  for (const auto& worker : workers_) worker->start_round(at);
}

void Generator::end_round() {
  const std::scoped_lock lock(floor_->mutex);
  floor_->gate.close_round();
}

void Generator::cancel() {
  floor_->halt(StopReason::interrupted);
  for (const auto& worker : workers_) worker->cancel();
}

PollResult Generator::harvest(Duration patience) {
  GeneratorState& floor = *floor_;
  floor.feed.check();
  const Instant deadline = now() + patience;
  std::unique_lock lock(floor.mutex);
  if (round_to_start_ &&
      floor.changed.wait_until(lock, deadline, [&] { return floor.warming == 0; })) {
    round_to_start_ = false;
    // Time for every thread to hear of it.
    wake_workers(now() + (floor.plan.threads > 1 || floor.plan.open_rate ? 20ms : 0ms));
  }
  const bool at_rest =
      floor.changed.wait_until(lock, deadline, [&] { return floor.failure || floor.at_rest(); });
  if (floor.failure) std::rethrow_exception(floor.failure);

  const Instant at = now();
  PollResult harvest{.records = std::exchange(floor.records, {}),
                     .in_flight = floor.in_flight + std::ssize(floor.queue),
                     .tasks_begun = floor.gate.tasks_begun(),
                     .reach = floor.plan.share.reach(floor.gate.tasks_begun()),
                     .elapsed = floor.gate.elapsed(at),
                     .held = floor.held_until > at + 500ms,
                     .at_rest = at_rest,
                     .ending = floor.halted,
                     .starts = std::exchange(floor.starts, {}),
                     .as_of = floor.plan.call.epoch.date(at)};
  floor.records.reserve(harvest.records.size());  // growing would move them, on a sender's time
  if (!harvest.ending && (floor.gate.spent(at) || floor.dry == floor.plan.threads)) {
    harvest.ending = StopReason::limit;
  }
  return harvest;
}

}  // namespace tokenpace::loadgen
