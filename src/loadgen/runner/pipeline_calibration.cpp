#include "loadgen/runner/pipeline_calibration.h"

#include <fmt/format.h>

#include "llm/client/redaction.h"
#include "llm/dialect/dialect.h"
#include "loadgen/pipeline/turn_data.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/preparation.h"
#include "loadgen/runner/requests.h"
#include "loadgen/runner/turn_size.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::loadgen {
namespace {

class PipelineCalibrator {
 public:
  PipelineCalibrator(BenchmarkSpec& spec, Prober& prober, bool cost_limited)
      : spec_(spec),
        whole_(*spec.target_state),
        state_(*whole_.pipeline),
        prober_(prober),
        cost_limited_(cost_limited) {}

  std::optional<Record> run() && {
    const bool new_to_us = !whole_.met;
    for (std::size_t place = 0; new_to_us && place < state_.stages.size() && going(); ++place)
      calibrate_stage(place);
    // For a warm run, this turn also puts the system prompt in the cache.
    if (going() && (new_to_us || spec_.conditions.cache_mode == "warm")) try_turns(new_to_us);
    adopt_findings();
    keep_stage_quotas(spec_);
    describe_pipeline(spec_.conditions, state_);
    return std::move(failure_);
  }

 private:
  [[nodiscard]] bool going() const { return !failure_ && !prober_.stopped(); }

  // A service has no model or quirks, and only a turn can give it an input that it will take.
  void calibrate_stage(std::size_t place) {
    const pipeline::StageLayout& stage = state_.layout.stages[place];
    if (stage.operation == Operation::service) return;
    BenchmarkSpec alone = stage_spec(spec_, place);
    llm::CallSettings call = call_settings_for(alone);
    call.epoch = prober_.epoch();
    call.on_progress = prober_.call().on_progress;
    call.silence_timeout = prober_.call().silence_timeout;
    alone.target_state->rate_limiter.keep_to(spec_.share().fraction());
    try {
      prober_.with_another(*alone.target_state, call, [&](Prober& prober) {
        failure_ = calibrate(alone, prober, cost_limited_);
      });
    } catch (const Error& error) {
      const std::string_view cause = error.what();
      const bool named = cause.starts_with(stage.name + ": ");
      throw Error(fmt::format("stage {}{}", named ? "" : stage.name + ": ", cause),
                  replaced(error.fix(), "with --model", "with model in the stage's target"),
                  error.status());
    }
    if (!failure_) return;
    failure_->failed_stage = stage.name;
    failure_->error = fmt::format("stage {}: {}", stage.name, failure_->error.value_or(""));
  }

  void wait_for_quotas() {
    for (const StageState& stage : state_.stages) {
      RateLimiter& limiter = stage.target_state->rate_limiter;
      auto answer = limiter.admit({}, now());
      while (std::holds_alternative<Instant>(answer) &&
             prober_.probe().wait_until(std::get<Instant>(answer)))
        answer = limiter.admit({}, now());
      if (const auto* pass = std::get_if<RateLimiter::Pass>(&answer))
        limiter.settle(*pass, {}, std::nullopt, now());
    }
  }

  void learn(std::size_t place, const Chat& input, const llm::Call::Outcome& outcome) {
    StageState& stage = state_.stages[place];
    if (outcome.record.status != Status::ok || stage.typical_input) return;
    stage.typical_input = std::make_shared<Chat>(input);
    stage.input_tokens = outcome.record.input_tokens;
    if (outcome.record.response_id.value_or("").starts_with(llm::simulators_ids))
      stage.target_state->simulated = true;
    if (!state_.layout.stages[place].gives_output) return;
    for (const std::string& passage : pipeline::passages_in(outcome)) {
      ++stage.passages;
      stage.passage_bytes += std::ssize(passage);
    }
  }

  Record ask_turn() {
    pipeline::TurnPlan plan = turn_plan(spec_);
    // The user's own prompt must not be left in the cache.
    if (plan.salt == pipeline::Salt::none) plan.salt = pipeline::Salt::before_system;
    plan.on_call = [this](std::size_t place, const Chat& input, llm::Call::Outcome& outcome) {
      learn(place, input, outcome);
      TargetState& stage = *state_.stages[place].target_state;
      stage.reasons = stage.reasons || outcome.reasoned || ran_out_while_reasoning(outcome.record);
    };
    llm::CallSettings call = prober_.call();
    send_turns(call, spec_, std::move(plan));
    wait_for_quotas();
    Record record;
    prober_.with_another(whole_, call, [&](Prober& prober) {
      record = prober.ask(RequestMaker(spec_, 0).typical_turn()).record;
    });
    return record;
  }

  // Failures that come and go are for the measurement to count.
  void try_turns(bool checks) {
    constexpr int tries = 3;
    constexpr Duration patience = 10s;
    const Instant start = now();
    for (int tried = 1;; ++tried) {
      Record record = ask_turn();
      if (!checks || record.status == Status::cancelled) return;
      if (record.status == Status::ok) {
        check_passages();
        if (const auto model = state_.layout.last(Operation::generation); model && record.untimed)
          state_.stages[*model].unmarked_reasoning = true;
        whole_.met = true;
        return;
      }
      const bool last = tried == tries || now() - start > patience;
      if (last && record.status == Status::empty) refuse_empty(record);
      const results::Cause cause = results::cause_of({.status = record.status,
                                                      .http_status = record.http_status,
                                                      .message = record.error.value_or(""),
                                                      .quota = record.quota});
      if (results::is_lasting(cause) || (last && record.status == Status::timeout)) {
        record.original_error = llm::strip_content(record);
        record.cost_usd.reset();
        failure_ = std::move(record);
      }
      if (last || failure_) return;
    }
  }

  [[noreturn]] void refuse_empty(const Record& record) const {
    const auto stage =
        std::ranges::find(state_.layout.stages, record.failed_stage, &pipeline::StageLayout::name);
    const char* fix = "Check that target by itself, with tokenpace bench.";
    if (stage->operation == Operation::transcription)
      fix = "Give --audio a recording of words, in a language that the model knows.";
    if (stage->operation == Operation::generation)
      fix = "Raise --output-tokens or, if the model reasons, --reasoning-allowance.";
    throw Error(record.error.value_or("") + ".", fix, ExitStatus::no_result);
  }

  // Without passages the later stages would be timed on less than they will really get.
  void check_passages() const {
    const pipeline::Layout& layout = state_.layout;
    const pipeline::StageLayout* first = nullptr;
    for (std::size_t place = 0; place < layout.stages.size(); ++place) {
      const pipeline::StageLayout& stage = layout.stages[place];
      if (!stage.gives_output || stage.step + 1 == layout.steps()) continue;
      if (state_.stages[place].passages > 0) return;
      if (first == nullptr) first = &stage;
    }
    if (first == nullptr) return;
    throw Error(fmt::format("stage {}: it found no passage for the first question.", first->name),
                fmt::format("Check its body and output, and give {} questions that it has answers "
                            "to. If it has nothing to hand on, leave out its output.",
                            layout.listens() ? "--audio" : "--prompts"),
                ExitStatus::no_result);
  }

  // A pipeline goes by the model of its answer.
  void adopt_findings() {
    whole_.notes.clear();
    for (const StageState& stage : state_.stages) {
      for (const Warning& note : stage.target_state->notes)
        whole_.notes.push_back(
            {note.code, fmt::format("Stage {}: {}", stage.target().name, note.message)});
    }
    const auto place = state_.layout.last(Operation::generation);
    if (!place) return;
    const TargetState& model = *state_.stages[*place].target_state;
    whole_.target.model = model.target.model;
    whole_.target.reasoning = model.target.reasoning;
    whole_.answers_as = model.answers_as;
    whole_.reasons = model.reasons;
  }

  BenchmarkSpec& spec_;
  TargetState& whole_;
  PipelineState& state_;
  Prober& prober_;
  bool cost_limited_;
  std::optional<Record> failure_;
};

}  // namespace

std::optional<Record> calibrate_pipeline(BenchmarkSpec& spec, Prober& prober, bool cost_limited) {
  return PipelineCalibrator(spec, prober, cost_limited).run();
}

}  // namespace tokenpace::loadgen
