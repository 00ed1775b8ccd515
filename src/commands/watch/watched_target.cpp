#include "commands/watch/watched_target.h"

#include <algorithm>

#include "base/digest.h"
#include "loadgen/runner/pipeline_state.h"

namespace tokenpace::watch {

std::string watched_key(const loadgen::BenchmarkSpec& spec) {
  Digest digest;
  digest.add(spec.target_state->target.model.value_or(""));
  // Stored watches are found by this: a field added to the list would start them all afresh.
  constexpr std::string_view that_count =
      " target region api input_tokens output_tokens cache_mode connections reasoning stream "
      "input_lengths output_lengths cache_share prompts prompt_column ";
  constexpr std::string_view that_count_if_set = " audio voice batch_size images image_size ";
  Conditions::fields(spec.conditions, [&](std::string_view name, const auto& field) {
    const std::string word = " " + std::string(name) + " ";
    const Value value = to_value(field);
    const bool is_set = !std::holds_alternative<std::monostate>(value);
    if (contains(that_count, word) || (is_set && contains(that_count_if_set, word)))
      digest.add(json_text(value));
  });
  if (const auto& pipeline = spec.target_state->pipeline) digest.add(pipeline->fingerprint());
  return digest.id();
}

WallTime::duration jittered(Duration every, Random& random) {
  return std::chrono::ceil<WallTime::duration>(every * (0.5 + random.uniform()));
}

WatchedTarget::WatchedTarget(const loadgen::BenchmarkSpec& spec, double shift_share)
    : WatchedTargetState{.monitor = results::Monitor(spec.conditions.parsed_budget(), shift_share),
                         .info = {.conditions = spec.conditions}},
      key(watched_key(spec)),
      target(spec.target_state->target),
      sender(spec) {}

std::string WatchedTargetState::state() const {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .field("result", info.index)
      .field("position", position)
      .field("round", round)
      .text("message", message);
  monitor.write(json.key("monitor"));
  json.end_object();
  return out;
}

void WatchedTarget::remember(const ResultInfo& stored) {
  info.conditions.model = stored.conditions.model;
  info.conditions.simulated = stored.conditions.simulated;
  info.probes = stored.probes;
  info.notes = stored.notes;
}

// A target that is down cannot say what it is.
void WatchedTarget::adopt(ResultInfo calibrated) {
  calibrated.index = info.index;
  if (!calibrated.conditions.model) calibrated.conditions.model = info.conditions.model;
  calibrated.conditions.simulated = calibrated.conditions.simulated || info.conditions.simulated;
  info = std::move(calibrated);
}

// Being overdue is not enough: probes sent to an engine that is only slow would queue behind each
// other, and the watch would measure a load of its own making.
bool WatchedTarget::hangs() const {
  return std::ranges::any_of(steps, [&](const Step& step) {
    const std::optional<results::OpenRequest> request = step.open_request();
    if (!request || !step.overdue()) return false;
    constexpr double long_silence_ms = 10'000;
    if (!last_success) return request->silent_ms > long_silence_ms;
    return step.at > last_success->started_at &&
           request->elapsed_ms > 2 * last_success->duration_ms.value_or(0);
  });
}

bool WatchedTarget::free() const {
  if (steps.empty()) return true;
  if (!can_overlap() || steps.size() == most_open) return false;
  // Those that a later probe has overtaken are stuck by themselves, and hold up nothing.
  return (last_success && steps.back().at < last_success->started_at) || hangs();
}

// The oldest stays, to show how long the target really takes.
void WatchedTarget::make_room() {
  if (steps.size() < most_open) return;
  if (Step& second = *std::next(steps.begin()); second.overdue()) second.give_up();
}

void WatchedTarget::note_ended(const Record& record, WallTime at) {
  const auto is_later_than = [&](const std::optional<Record>& other) {
    // A clock that has been put back must not leave an old one standing.
    return !other || record.started_at > other->started_at || other->started_at > at;
  };
  if (is_later_than(last)) last = record;
  if (record.status == Status::ok && is_later_than(last_success)) last_success = record;
}

void WatchedTargetState::restore(Json state) {
  from_value(state["result"].value(), info.index);
  from_value(state["position"].value(), position);
  // Time for which the watch was down is no part of its result.
  round = state["round"].count().value_or(0) + 1;
  message = state["message"].text();
  monitor.read(state["monitor"]);
}

}  // namespace tokenpace::watch
