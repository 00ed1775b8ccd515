#include "loadgen/runner/stall_probes.h"

#include <memory>

#include "loadgen/runner/calibration.h"
#include "loadgen/runner/stopping.h"

namespace tokenpace::loadgen {

LoadPlan stall_probe_plan(const BenchmarkSpec& spec, const llm::CallSettings& call,
                          const results::Observations& observations) {
  constexpr std::int64_t output_tokens = 3;  // enough to meet a pause in a stream
  const Budget budget = parse_budget(spec.conditions.budget.value_or(""));
  const BenchmarkSpec plain{.target_state = spec.target_state,
                            .conditions = {.stream = spec.conditions.stream},
                            .reasoning_allowance = spec.reasoning_allowance};
  // Each has a number of its own, so that no cache of replies can answer it.
  auto next = [maker = std::make_shared<RequestMaker>(plain, 0), numbers = Random(fresh_seed()),
               cap = output_tokens - spec.allowance()]() mutable {
    const Message message{.text = "Count from " + std::to_string(numbers.next() % 1'000'000)};
    return Task{.request = maker->plain({.messages = {message}}, cap)};
  };
  return {.route = spec.target_state->route,
          .call = call,
          .price = spec.target_state->target.price,
          .tasks = std::move(next),
          .limits = {.duration = longest_probing},
          .warm_connections = spec.conditions.connections == "warm",
          .schedule = probe_schedule(spec.conditions, budget, observations, fresh_seed()),
          .region = spec.conditions.region};
}

void mark_as_probe(Record& record) {
  record.warmup = true;
  if (ran_out_while_reasoning(record)) record.status = Status::empty;
}

}  // namespace tokenpace::loadgen
