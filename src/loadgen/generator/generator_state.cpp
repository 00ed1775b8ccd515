#include "loadgen/generator/generator_state.h"

#include <algorithm>
#include <cmath>

namespace tokenpace::loadgen {
namespace {

// Building more than can be sent would let one thread send a repeat while another holds a prompt
// that has not been used.
TaskFeed::Source within_limits(const LoadPlan& plan) {
  const SendLimits& limits = plan.limits;
  const std::int64_t most =
      std::min(limits.requests.value_or(INT64_MAX / 2), limits.tasks.value_or(INT64_MAX / 2));
  return [&plan, left = most + limits.warmup]() mutable {
    return left-- > 0 ? plan.tasks() : std::nullopt;
  };
}

std::size_t tasks_to_prepare(const LoadPlan& plan) {
  constexpr std::int64_t margin = 512;
  return margin + (plan.open_rate ? std::llround(std::min(*plan.open_rate, 1e5) / 10)
                                  : plan.concurrency.value_or(1));
}

}  // namespace

GeneratorState::GeneratorState(LoadPlan load, SharedLimits usage)
    : plan(std::move(load)),
      shared_limits(usage),
      feed(within_limits(plan), tasks_to_prepare(plan)),
      request_limiter(plan.limits),
      warming(plan.threads) {}

void GeneratorState::halt(StopReason why) {
  const std::scoped_lock lock(mutex);
  if (!halted || why == StopReason::interrupted) halted = why;
  request_limiter.close_round();
  changed.notify_all();
}

void GeneratorState::keep(Record ended) {
  const std::scoped_lock lock(mutex);
  --in_flight;
  records.push_back(std::move(ended));
}

bool GeneratorState::at_rest() const {
  return request_limiter.active() == 0 &&
         (halted || !request_limiter.has_room(now()) || dry == plan.threads);
}

}  // namespace tokenpace::loadgen
