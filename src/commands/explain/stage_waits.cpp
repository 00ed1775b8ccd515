#include "commands/explain/stage_waits.h"

#include <algorithm>

#include "commands/explain/input_size.h"
#include "llm/client/turn_reader.h"
#include "results/summary/stage_owners.h"

namespace tokenpace::explain {
namespace {

// The turns' conditions, less what says nothing of one stage.
Phase phase_for_a_stage(const Phase& turns, const std::string& name, const std::string& api) {
  Phase phase{.info = {.index = turns.info.index, .conditions = turns.info.conditions},
              .of_a_stage = true};
  Conditions& conditions = phase.info.conditions;
  conditions.target = name;
  conditions.api = api;
  conditions.stream = conditions.stream || turns.info.conditions.operation() == Operation::task;
  conditions.input_tokens = conditions.batch_size = std::nullopt;
  conditions.provider = conditions.engine = std::nullopt;
  if (name == llm::end_of_turn_stage) phase.info.probes.listing_ms = turns.info.probes.listing_ms;
  if (const auto failed = turns.failed_stages.find(name); failed != turns.failed_stages.end())
    phase.failed = failed->second >> turns.halvings;
  return phase;
}

// Only a stage's own results say what its server is, and only its calls whether they streamed.
void settle_conditions(std::vector<Phase>& phases, std::size_t from_turns) {
  std::int64_t streamed = 0;
  for (const Phase& phase : std::span(phases).first(from_turns)) {
    for (const Wait& wait : phase.waits) streamed += wait.whole ? -1 : 1;
  }
  for (Phase& phase : std::span(phases).first(from_turns)) {
    Conditions& conditions = phase.info.conditions;
    conditions.stream = conditions.stream && streamed >= 0;
    if (phases.size() == from_turns) continue;
    const Conditions& own = phases.back().info.conditions;
    conditions.provider = own.provider;
    conditions.engine = own.engine;
    conditions.hosted = own.hosted;
  }
}

}  // namespace

Turn::Turn(const Wait& of)
    : whole(of),
      stages(parse_stages(*of.stages)),
      owners(results::stage_owners(stages)),
      path(results::critical_path(stages, of.wait_ms())) {}

std::vector<std::pair<std::size_t, std::size_t>> Turn::successions() const {
  std::vector<std::pair<std::size_t, std::size_t>> found;
  std::map<std::optional<std::int64_t>, std::size_t> last_part;
  for (const results::PathSegment& segment : path) {
    for (auto place = segment.stage; place; place = stages[*place].parent) {
      const auto last = last_part.emplace(stages[*place].parent, *place).first;
      if (last->second != *place) found.emplace_back(std::exchange(last->second, *place), *place);
    }
  }
  return found;
}

std::vector<bool> Turn::wrappers() const {
  std::vector<bool> found(stages.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto parent = stages[i].parent;
    const auto parent_place = static_cast<std::size_t>(parent.value_or(0));
    if (parent && owners[i] == i && owners[*parent] == parent_place &&
        stages[*parent].kind == Stage::Kind::span)
      found[*parent] = true;
  }
  return found;
}

std::optional<Operation> operation_in(const Stage& stage, const Conditions& turns) {
  if (turns.operation() == Operation::realtime) return Operation::realtime;
  if (stage.api) return operation_of(*stage.api);
  return stage.kind == Stage::Kind::model ? std::optional(Operation::generation) : std::nullopt;
}

Wait wait_of(const Stage& stage, Operation operation, const Wait& turn) {
  const bool generates = operation == Operation::generation;
  const double handoff_ms =
      std::max(std::min(stage.handed_off_at(), turn.wait_ms()) - stage.start_ms, 0.0);
  // A task waits for all of a reply, and so goes on past its first output.
  const bool goes_on = generates || (operation == Operation::speech && !stage.handoff_ms);
  const double ttft_ms =
      goes_on ? std::min(stage.ttft_ms.value_or(HUGE_VAL), handoff_ms) : handoff_ms;
  const double ttfo_ms = std::clamp(stage.ttfo_ms.value_or(ttft_ms), ttft_ms, handoff_ms);
  double silence_ms = goes_on ? 0 : std::min(stage.leading_silence_ms.value_or(0), handoff_ms);
  if (operation == Operation::realtime)
    silence_ms = stage.name == llm::leading_silence_stage ? handoff_ms : 0;
  // A session's events all travel one way, so its round trip lies in the first of its stages.
  const std::optional<double> session_rtt_ms = stage.start_ms == 0 ? turn.rtt_ms : std::nullopt;
  const auto reasoning = static_cast<double>(stage.reasoning_tokens.value_or(0));
  const double size = input_size_of(stage, operation);
  const bool came_at_once = !stage.tpot_ms && stage.output_tokens >= fewest_tokens_for_a_rate &&
                            stage.ms - stage.ttft_ms.value_or(0) < results::clock_tolerance_ms;
  return {.began = time_after(turn.began, stage.start_ms),
          .ended = time_after(turn.began, stage.start_ms + stage.ms),
          .ttft_ms = generates ? ttft_ms : ttfo_ms - silence_ms,
          .total_ms = std::max(stage.ms, handoff_ms),
          .ttfo_ms = ttfo_ms,
          .tpot_ms = stage.tpot_ms,
          .rtt_ms = operation == Operation::realtime ? session_rtt_ms : stage.rtt_ms,
          .silence_ms = silence_ms,
          .generated_ms = handoff_ms - ttfo_ms,
          .setup_ms = stage.setup_ms.value_or(0),
          .cap_wait_ms = stage.gateway_queue_ms.value_or(0),
          .queue_ms = stage.queue_ms,
          .prefill_ms = stage.prefill_ms,
          .input_size = size,
          .cached_tokens = std::min(static_cast<double>(stage.cached_tokens.value_or(0)), size),
          .output_tokens = static_cast<double>(stage.output_tokens.value_or(0)) - reasoning,
          .reasoning_tokens = reasoning,
          .hidden_tokens = stage.ttfo_ms ? 0 : reasoning,
          .cache = cache_state(stage.input_tokens, stage.cached_tokens),
          .in_flight = turn.in_flight,
          .whole = generates && (!stage.ttft_ms || came_at_once),
          .loaded = turn.loaded,
          .rested = turn.rested};
}

std::map<std::string, std::vector<Phase>> stage_phases(std::span<const std::string> names,
                                                       std::span<const Phase> turns,
                                                       std::span<const Phase> others) {
  std::map<std::string, std::vector<Phase>> found;
  const auto add = [&](const Stage& stage, std::size_t place, const Wait& turn) {
    const Conditions& conditions = turns[place].info.conditions;
    const auto operation = operation_in(stage, conditions);
    // A call that failed ended early, or late, for a reason that is none of its parts.
    if (stage.status.value_or(Status::ok) != Status::ok) return;
    if (stage.background || !operation || std::ranges::count(names, stage.name) == 0) return;
    std::vector<Phase>& phases = found[stage.name];
    const std::string api =
        operation == Operation::realtime ? conditions.api : stage.api.value_or(Conditions{}.api);
    for (const Phase& phase : turns.subspan(phases.size()))
      phases.push_back(phase_for_a_stage(phase, stage.name, api));
    phases[place].waits.push_back(wait_of(stage, *operation, turn));
  };
  for (std::size_t place = 0; place < turns.size(); ++place) {
    for (const Wait& turn : turns[place].waits) {
      for (const Stage& stage : turn.stages ? parse_stages(*turn.stages) : std::vector<Stage>{})
        add(stage, place, turn);
    }
  }
  for (auto& [name, phases] : found) {
    for (const Phase& phase : others) {
      if (phase.info.conditions.target == name) phases.push_back(phase);
    }
    settle_conditions(phases, turns.size());
  }
  return found;
}

}  // namespace tokenpace::explain
