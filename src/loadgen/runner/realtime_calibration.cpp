#include "loadgen/runner/realtime_calibration.h"

#include <fmt/format.h>

#include <algorithm>

#include "llm/client/microphone.h"
#include "llm/client/turn_reader.h"
#include "loadgen/runner/call_inputs.h"
#include "model/stage.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::loadgen {
namespace {

void refuse_unended_turn(const Record& record, const Target& target) {
  if (record.status != Status::timeout) return;
  const std::string said = record.error.value_or("");
  const std::string cause = fmt::format("{} did not answer the speech: {}.", target.name, said);
  if (said.starts_with(llm::only_a_pause_answered)) {
    throw Error(cause,
                "Raise --turn-silence above the pause, cut any breath or noise from the end of the "
                "recording, or use --turn-detection manual.");
  }
  if (said.starts_with(llm::no_end_of_turn) &&
      target.turn_detection != llm::realtime::manual_detection) {
    throw Error(cause,
                "Check that the recording is loud, clear speech, or end each turn with "
                "--turn-detection manual. If the server is only slow, allow more with --timeout.");
  }
}

void refuse_uncapped(const TargetState& state, Prober& prober) {
  constexpr std::int64_t cap = 3, slack = 16;
  const Chat chat{.messages = {{.text = "Count to a hundred."}}, .output_cap = cap};
  const Record record = prober.ask(call_request(state.target, state.route, chat)).record;
  if (record.output_tokens.value_or(0) - record.reasoning_tokens.value_or(0) <= cap + slack) return;
  throw Error(fmt::format("{} ignores the cap on output, so nothing bounds what a turn costs.",
                          state.target.name),
              "Leave out --max-cost, and limit the run with --requests.");
}

void adopt_realtime(TargetState& state, const Record& record) {
  state.met = true;
  state.answers_as = record.model;
  if (record.response_id.value_or("").starts_with(llm::simulators_ids)) state.simulated = true;
  const std::vector<Stage> stages = parse_stages(record.stages.value_or(""));
  if (std::ranges::count(stages, llm::early_reply_stage, &Stage::name) == 0) return;
  state.notes.push_back({"early_reply",
                         "The server ended the turn at a pause in the speech, and began to answer "
                         "while the caller went on. The figures are for its answer to all of the "
                         "speech. A longer --turn-silence would stop it interrupting."});
}

std::optional<Record> have_a_turn(const BenchmarkSpec& spec, Prober& prober) {
  constexpr int tries = 2;
  TargetState& state = *spec.target_state;
  for (int tried = 1;; ++tried) {
    const Chat chat{.speech = spec.workload.clips->front(),
                    .output_cap = spec.workload.output.median() + spec.allowance(),
                    .reasoning_allowance = spec.allowance()};
    llm::Call::Outcome outcome = prober.ask(call_request(state.target, state.route, chat));
    Record& record = outcome.record;
    state.reasons = state.reasons || outcome.reasoned;
    if (record.status == Status::ok) adopt_realtime(state, record);
    if (record.status == Status::ok || record.status == Status::cancelled) return std::nullopt;
    refuse_unended_turn(record, state.target);
    const bool lasting =
        results::is_lasting(results::cause_of({.status = record.status,
                                               .http_status = record.http_status,
                                               .message = record.error.value_or(""),
                                               .quota = record.quota}));
    if (lasting || record.status == Status::timeout ||
        (tried == tries && record.status == Status::empty)) {
      record.cost_usd.reset();
      return std::move(record);
    }
    // Failures that come and go are for the measurement to count.
    if (tried == tries) return std::nullopt;
  }
}

}  // namespace

std::optional<Record> calibrate_realtime(const BenchmarkSpec& spec, Prober& prober,
                                         bool cost_limited) {
  const TargetState& state = *spec.target_state;
  if (!spec.workload.clips) return std::nullopt;  // Its turns are typed.
  if (!state.met) {
    if (auto failure = have_a_turn(spec, prober)) return failure;
    if (cost_limited && state.met) refuse_uncapped(state, prober);
  }
  for (const auto& clip : *spec.workload.clips)
    state.encoded_speech->prepare(clip, state.target.api);
  return std::nullopt;
}

}  // namespace tokenpace::loadgen
