#include "loadgen/pipeline/turn_record.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "loadgen/generator/cost_limiter.h"
#include "model/stage.h"

namespace tokenpace::pipeline {
namespace {

class RecordBuilder {
 public:
  RecordBuilder(const TurnPlan& plan, std::span<const StageCall> calls, const TurnEnd& end)
      : plan_(plan), layout_(plan.layout), calls_(calls), end_(end) {}

  Record build() && {
    record_.api = pipeline_api;
    record_.duration_ms = since_start(end_.ended);
    copy_connection(calls_.front().record);
    record_.input_audio_ms = calls_.front().record.input_audio_ms;
    for (const StageCall& call : calls_) {
      if (call.place == layout_.last(Operation::generation)) copy_answer(call);
      record_.malformed_events += call.record.malformed_events;
      record_.redialed = record_.redialed || call.record.redialed;
    }
    add_failure();
    add_times();
    if (layout_.speaks()) add_sound();
    add_lag();
    add_cost();
    record_.stages = stages_text(map_to_vector(calls_, [&](const auto& c) { return stage(c); }));
    return std::move(record_);
  }

 private:
  [[nodiscard]] double since_start(Instant at) const {
    return to_ms(std::max(at - end_.began, Duration{}));
  }
  [[nodiscard]] std::size_t step_of(const StageCall& call) const {
    return layout_.stages[call.place].step;
  }
  [[nodiscard]] bool is_last(const StageCall& call) const {
    return step_of(call) + 1 == layout_.steps();
  }

  // When what comes after the call, be it a stage or the user, had something from it.
  [[nodiscard]] Instant handoff_of(const StageCall& call) const {
    if (!is_last(call) || call.background) return call.handoff.value_or(call.ended);
    return (layout_.speaks() ? end_.playback.first_sound() : call.first_output)
        .value_or(call.ended);
  }

  [[nodiscard]] Stage stage(const StageCall& call) const {
    Stage made = stage_of(call.record, layout_.stages[call.place].name, since_start(call.began));
    made.ms = to_ms(call.ended - call.began);
    made.background = call.background;
    if (const Instant at = handoff_of(call); at != call.ended)
      made.handoff_ms = to_ms(std::max(at - call.began, Duration{}));
    return made;
  }

  void copy_connection(const Record& first) {
    record_.connection = first.connection;
    record_.http_version = first.http_version;
    for (const StageCall& call : calls_) {
      if (call.record.connection == ConnectionUse::opened && !call.background)
        record_.connection = ConnectionUse::opened;
    }
  }

  void copy_answer(const StageCall& call) {
    const Record& answer = call.record;
    const auto copy = [&](auto... members) { ((record_.*members = answer.*members), ...); };
    copy(&Record::model, &Record::response_id, &Record::finish_reason, &Record::input_tokens,
         &Record::cached_tokens, &Record::cache_write_tokens, &Record::output_tokens,
         &Record::reasoning_tokens, &Record::tokens_estimated, &Record::cache);
    if (!is_last(call)) return;
    // The user sees these tokens as they come, so their pace is the turn's.
    copy(&Record::tpot_ms, &Record::tps, &Record::max_gap_ms, &Record::streamed_tokens,
         &Record::deliveries, &Record::marks);
    const double shift =
        since_start(call.first_token.value_or(call.began)) - answer.ttft_ms.value_or(0);
    for (TokenMark& mark : record_.marks) mark.ms += static_cast<float>(shift);
  }

  void add_failure() {
    if (end_.cut) {
      record_.status = end_.cut->status;
      record_.error = end_.cut->message;
    }
    if (!end_.failed) return;
    const StageCall& call = calls_[*end_.failed];
    if (!end_.cut) {
      const auto copy = [&](auto... members) { ((record_.*members = call.record.*members), ...); };
      copy(&Record::status, &Record::http_status, &Record::error, &Record::safe_error,
           &Record::quota);
    }
    record_.failed_stage = layout_.stages[call.place].name;
    for (std::optional<std::string>* error : {&record_.error, &record_.safe_error}) {
      if (*error) *error = fmt::format("stage {}: {}", *record_.failed_stage, **error);
    }
  }

  // Of stages side by side in the last step, the user waits for the slowest.
  void add_times() {
    if (record_.status != Status::ok) return;
    const auto slowest = [&](std::optional<Instant> StageCall::* time) -> std::optional<double> {
      std::optional<Instant> latest;
      for (const StageCall& call : calls_) {
        if (!is_last(call)) continue;
        if (!(call.*time)) return std::nullopt;
        latest = std::max(latest, call.*time);
      }
      return since_start(latest.value_or(end_.ended));
    };
    record_.total_ms = slowest(&StageCall::last_output);
    if (const auto sound = end_.playback.first_sound()) {
      record_.ttft_ms = record_.ttfo_ms = since_start(*sound);
      record_.total_ms = std::max(record_.total_ms, record_.ttfo_ms);
    } else {
      record_.ttft_ms = slowest(&StageCall::first_token);
      record_.ttfo_ms = slowest(&StageCall::first_output);
    }
    record_.task_ms = record_.total_ms;
    // What was spoken first has proved to be reasoning, so the answer's first sound is unknown.
    if (std::ranges::any_of(calls_, [](const StageCall& call) {
          return call.handoff && call.first_output > *call.handoff + 1ms;
        })) {
      record_.ttfo_ms.reset();
      record_.untimed = true;
    }
  }

  void add_sound() {
    const audio::Playback& playback = end_.playback;
    if (!playback.first_sound()) return;
    if (record_.status == Status::ok) record_.stall_ms = to_ms(playback.stall());
    record_.leading_silence_ms = to_ms(playback.leading_silence());
    record_.output_audio_ms = to_ms(playback.length());
    record_.input_characters = 0;
    for (const StageCall& call : calls_)
      *record_.input_characters += call.record.input_characters.value_or(0);
  }

  // A late read only blurs a single call's time, but here it also holds back the next stage.
  void add_lag() {
    double between_ms = 0;
    double within_ms = 0;
    for (std::size_t step = 0; step < layout_.steps(); ++step) {
      const StageCall* awaited = nullptr;
      for (const StageCall& call : calls_) {
        if (step_of(call) == step && !call.background &&
            (awaited == nullptr || handoff_of(call) > handoff_of(*awaited)))
          awaited = &call;
      }
      if (awaited == nullptr) continue;
      between_ms += to_ms(awaited->began - awaited->due);
      within_ms += awaited->record.read_lag_ms.value_or(0);
      record_.timing_uncertain = record_.timing_uncertain || awaited->record.timing_uncertain;
    }
    double later_ms = 0;
    for (const StageCall& call : calls_) {
      if (call.background) later_ms = std::max(later_ms, to_ms(call.began - call.due));
    }
    constexpr double least_ms = 1, share_that_matters = 0.01;
    if (record_.ttft_ms && between_ms > std::max(least_ms, share_that_matters * *record_.ttft_ms))
      record_.timing_uncertain = true;
    record_.read_lag_ms = std::max(between_ms + within_ms, later_ms);
  }

  // A sum that lacks a call would pass for the whole.
  void add_cost() {
    std::optional<double> sum;
    for (const StageCall& call : calls_) {
      const StagePlan& stage = plan_.stages[call.place];
      std::optional<double> cost = call.record.cost_usd;
      if (!cost && stage.price && loadgen::is_never_billed(call.record)) cost = 0;
      if (!cost && stage.price) cost = cost_of(*stage.price, call.record);
      if (!cost && (stage.price || stage.hosted)) return;
      if (cost) sum = sum.value_or(0) + *cost;
    }
    record_.cost_usd = sum;
  }

  const TurnPlan& plan_;
  const Layout& layout_;
  std::span<const StageCall> calls_;
  const TurnEnd& end_;
  Record record_;
};

}  // namespace

Record turn_record(const TurnPlan& plan, std::span<const StageCall> calls, const TurnEnd& end) {
  return RecordBuilder(plan, calls, end).build();
}

}  // namespace tokenpace::pipeline
