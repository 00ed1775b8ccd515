#include "loadgen/runner/stall_probes.h"

#include <memory>

#include "loadgen/runner/calibration.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/stopping.h"
#include "loadgen/runner/turn_requests.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::int64_t probe_tokens = 3;  // enough to meet a pause in a stream

// Any stage may stall, so each probe goes through them all. All have the same input and say the
// same sentence, so that their times differ only where a server's do.
void probe_with_turns(LoadPlan& plan, const BenchmarkSpec& spec) {
  pipeline::TurnPlan turns = turn_plan(spec);
  turns.probe = true;
  turns.salt = pipeline::Salt::after_system;
  turns.on_call = [layout = turns.layout](std::size_t place, const Chat& /*input*/,
                                          llm::Call::Outcome& outcome) {
    Record& record = outcome.record;
    if (layout.stages[place].operation == Operation::generation &&
        (record.status == Status::empty || ran_out_while_reasoning(record)))
      record.status = Status::ok;
  };
  send_turns(plan.call, spec, std::move(turns));
  Chat input = *RequestMaker(spec, 0).typical_turn().input;
  input.output_cap = probe_tokens;
  plan.tasks = [spec, input] { return Task{.request = turn_request(spec, input)}; };
}

}  // namespace

LoadPlan stall_probe_plan(const BenchmarkSpec& spec, const llm::CallSettings& call,
                          const results::Observations& observations) {
  const Budget budget = parse_budget(spec.conditions.budget.value_or(""));
  const BenchmarkSpec plain{.target_state = spec.target_state,
                            .conditions = {.stream = spec.conditions.stream},
                            .reasoning_allowance = spec.reasoning_allowance};
  // Each has a number of its own, so that no cache of replies can answer it.
  auto next = [maker = std::make_shared<RequestMaker>(plain, 0), numbers = Random(fresh_seed()),
               cap = probe_tokens - spec.allowance()]() mutable {
    const Message message{.text = "Count from " + std::to_string(numbers.next() % 1'000'000)};
    return Task{.request = maker->plain({.messages = {message}}, cap)};
  };
  LoadPlan plan{.route = spec.target_state->route,
                .call = call,
                .price = spec.target_state->target.price,
                .tasks = std::move(next),
                .limits = {.duration = longest_probing},
                .warm_connections = spec.conditions.connections == "warm",
                .schedule = probe_schedule(spec.conditions, budget, observations, fresh_seed()),
                .region = spec.conditions.region};
  if (spec.target_state->pipeline) probe_with_turns(plan, spec);
  return plan;
}

void mark_as_probe(Record& record) {
  record.warmup = true;
  if (ran_out_while_reasoning(record)) record.status = Status::empty;
}

}  // namespace tokenpace::loadgen
