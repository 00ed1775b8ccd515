#include "loadgen/runner/stall_probes.h"

#include <memory>

#include "loadgen/runner/calibration.h"
#include "loadgen/runner/stopping.h"

namespace tokenpace::loadgen {

LoadPlan stall_probe_plan(const BenchmarkSpec& measurement, const llm::CallSettings& call,
                          const results::Observations& observations) {
  constexpr std::int64_t output_tokens = 3;  // enough to meet a pause in a stream
  const Budget budget = parse_budget(measurement.conditions.budget.value_or(""));
  const BenchmarkSpec plain{.subject = measurement.subject,
                            .conditions = {.stream = measurement.conditions.stream},
                            .reasoning_allowance = measurement.reasoning_allowance};
  // Each has a number of its own, so that no cache of replies can answer it.
  auto next = [maker = std::make_shared<RequestMaker>(plain, 0), numbers = Random(fresh_seed()),
               cap = output_tokens - measurement.allowance()]() mutable {
    const Message message{.text = "Count from " + std::to_string(numbers.next() % 1'000'000)};
    return Task{.request = maker->plain({.messages = {message}}, cap)};
  };
  return {.route = measurement.subject->route,
          .call = call,
          .price = measurement.subject->target.price,
          .tasks = std::move(next),
          .limits = {.duration = longest_probing},
          .warm_connections = measurement.conditions.connections == "warm",
          .schedule = probe_schedule(measurement.conditions, budget, observations, fresh_seed()),
          .region = measurement.conditions.region};
}

void mark_as_probe(Record& record) {
  record.warmup = true;
  if (ran_out_while_reasoning(record)) record.status = Status::empty;
}

}  // namespace tokenpace::loadgen
