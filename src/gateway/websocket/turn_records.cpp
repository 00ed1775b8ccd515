#include "gateway/websocket/turn_records.h"

#include <algorithm>

#include "base/units.h"
#include "model/stage.h"

namespace tokenpace::gateway {

void forget_wait(Record& record) {
  if (record.status == Status::ok || record.status == Status::cancelled) record.untimed = true;
  record.ttft_ms = record.ttfo_ms = record.total_ms = std::nullopt;
  record.stages.reset();
  record.marks.clear();
}

void join_after_tools(Record& answer, const Record& calls, double calls_ended_ms, double asked_ms) {
  for (const auto time : {&Record::ttft_ms, &Record::ttfo_ms, &Record::total_ms}) {
    if (auto& ms = answer.*time) ms = to_millionths(*ms + asked_ms);
  }
  answer.marks.clear();
  for (const auto count : {&Record::input_tokens, &Record::cached_tokens, &Record::output_tokens,
                           &Record::reasoning_tokens}) {
    if (calls.*count) answer.*count = (answer.*count).value_or(0) + (calls.*count).value_or(0);
  }
  answer.tokens_estimated = answer.tokens_estimated || calls.tokens_estimated;
  if (answer.cost_usd && calls.cost_usd) *answer.cost_usd += *calls.cost_usd;
  if (calls.tools) answer.tools = *calls.tools + (answer.tools ? "," + *answer.tools : "");
  for (const auto count :
       {&Billing::input_audio_tokens, &Billing::output_audio_tokens, &Billing::extra_input_tokens})
    answer.billing.*count += calls.billing.*count;
  answer.billing.other_rates = answer.billing.other_rates || calls.billing.other_rates;

  // The wait was for all of the calls, and not only for their first token.
  std::vector<Stage> stages = parse_stages(calls.stages.value_or(""));
  if (!stages.empty()) {
    stages.back().handoff_ms.reset();
    stages.back().ms = to_millionths(std::max(calls_ended_ms - stages.back().start_ms, 0.0));
  }
  stages.push_back({.kind = Stage::Kind::tool,
                    .name = "tools",
                    .start_ms = calls_ended_ms,
                    .ms = to_millionths(asked_ms - calls_ended_ms)});
  for (Stage& stage : parse_stages(answer.stages.value_or(""))) {
    stage.start_ms = to_millionths(stage.start_ms + asked_ms);
    stages.push_back(std::move(stage));
  }
  answer.stages = stages_text(stages);
  if (calls.untimed == true) forget_wait(answer);
}

}  // namespace tokenpace::gateway
