#include "loadgen/pipeline/turn.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "base/value.h"

namespace tokenpace::pipeline {

Turn::Turn(net::Loop& loop, const TurnPlan& plan,
           std::span<const std::unique_ptr<llm::Client>> clients, const llm::CallSettings& settings,
           Callback on_done)
    : Call(settings, std::move(on_done)),
      loop_(loop),
      plan_(plan),
      next_(loop, [this] { advance(); }),
      deadline_(loop, [this] { time_out(); }) {
  for (std::size_t place = 0; place < plan.stages.size(); ++place) {
    Caller& caller = callers_.emplace_back(Caller{.settings = plan.stages[place].call});
    caller.settings.timeout = settings.timeout + 1s;  // so that the turn's comes first
    caller.settings.silence_timeout = settings.silence_timeout;
    caller.settings.epoch = settings.epoch;
    caller.settings.on_progress = [this, place](const auto& now) { on_progress(place, now); };
    caller.call = clients[place]->new_call(caller.settings, [this, place](Outcome outcome) {
      on_call_end(place, std::move(outcome));
    });
  }
}

void Turn::start(std::string request, const Start& start) {
  const Instant at = loop_.now();
  run_.emplace(
      Run{.start = start, .data = TurnData(plan_, start.input, salts_.next()), .sent_at = at});
  deadline_.set(began() + settings_.timeout);
  begin_step(at, std::move(request));
  if (settings_.on_progress) settings_.on_progress(progress());
}

void Turn::cancel() {
  if (!run_) return;
  if (!run_->failed) run_->cut = {Status::cancelled, "stopped before the turn ended"};
  finish();
}

llm::CallProgress Turn::progress() const {
  if (!run_) return {.over = true};
  return {.sent_at = began(),
          .last_token_at = run_->progress.last_token_at,
          .any_output = run_->progress.any_output,
          .over = run_->ending};
}

bool Turn::feeds_speech(std::size_t place) const {
  const Layout& layout = plan_.layout;
  const StageLayout& stage = layout.stages[place];
  return layout.speaks() && layout.by_sentence && !plan_.probe &&
         stage.operation == Operation::generation && stage.step + 2 == layout.steps();
}

bool Turn::any_open() const {
  return std::ranges::any_of(callers_,
                             [](const Caller& caller) { return caller.open.has_value(); });
}

// Nothing until every call of the current step has given the next what it needs.
std::optional<Instant> Turn::step_handed_off_at() const {
  Instant latest = run_->sent_at;
  for (const StageCall& call : run_->calls) {
    if (!call.handoff && callers_[call.place].open) return std::nullopt;
    latest = std::max(latest, call.handoff.value_or(call.ended));
  }
  return latest;
}

void Turn::begin_step(Instant due, std::string first_request) {
  for (std::size_t place = 0; place < callers_.size(); ++place) {
    if (plan_.layout.stages[place].step != run_->step) continue;
    if (std::optional<Chat> input = run_->data.input_for(place))
      send(place, std::move(*input), due, std::exchange(first_request, {}));
  }
}

void Turn::send(std::size_t place, Chat input, Instant due, std::string request) {
  Run& run = *run_;
  Caller& caller = callers_[place];
  const StageLayout& stage = plan_.layout.stages[place];
  const bool speech = stage.operation == Operation::speech;
  const bool gives_text = stage.operation == Operation::service ? stage.gives_output : !speech;
  if (request.empty()) request = plan_.stages[place].render(input);
  caller.input = std::make_shared<Chat>(std::move(input));
  caller.open = run.calls.size();
  caller.concluded_at.reset();
  const Instant at = loop_.now();
  run.calls.push_back({.place = place,
                       .due = std::min(due, at),
                       .began = at,
                       .background = speech && run.speech_calls++ > 0});
  Start start{.scheduled_at = at, .keep_text = gives_text, .input = caller.input};
  start.awaits_reasoning = plan_.stages[place].unmarked_reasoning;
  if (speech) start.playback = &run.playback;
  if (feeds_speech(place))
    start.on_text = [this, place](std::string_view text, Instant came) {
      on_answer(place, text, came);
    };
  caller.call->start(std::move(request), start);
}

void Turn::advance() {
  Run& run = *run_;
  const Layout& layout = plan_.layout;
  while (!run.failed && run.step + 1 < layout.steps()) {
    const std::optional<Instant> due = step_handed_off_at();
    if (!due) return;
    run.data.end_step();
    if (++run.step + 1 < layout.steps() || !layout.speaks()) {
      begin_step(*due);
      continue;
    }
    run.sentence_at = *due;
    if (run.streamed_bytes > 0) break;
    run.sentences.add(run.data.answer());
    run.sentences.finish();
  }
  if (!run.failed && ((layout.speaks() && speak()) || any_open())) return;
  if (!run.failed && layout.speaks() && run.speech_calls == 0) {
    run.failed = run.calls.size() - 1;
    for (std::size_t i = 0; i < run.calls.size(); ++i) {
      if (run.calls[i].place == layout.last(Operation::generation)) run.failed = i;
    }
    run.cut = {Status::empty, "the answer has no word to speak"};
  }
  finish();
}

// True where it has begun a call.
bool Turn::speak() {
  Run& run = *run_;
  const std::size_t place = callers_.size() - 1;
  if (callers_[place].open || run.sentences.empty()) return false;
  const bool the_rest = !plan_.layout.by_sentence || run.speech_calls + 1 >= plan_.speech_calls;
  if (the_rest && any_open()) return false;
  Instant due = run.sentence_at;
  for (const StageCall& call : run.calls) {
    if (call.place == place || the_rest) due = std::max(due, call.ended);
  }
  send(place, run.data.speech_input(run.sentences.take(the_rest ? most_spoken_bytes : 0)), due);
  return true;
}

void Turn::on_progress(std::size_t place, const llm::CallProgress& progress) {
  Caller& caller = callers_[place];
  if (progress.over && !caller.concluded_at) caller.concluded_at = loop_.now();
  if (plan_.layout.stages[place].step + 1 < plan_.layout.steps()) return;
  llm::CallProgress& own = run_->progress;
  own.last_token_at = std::max(own.last_token_at, progress.last_token_at);
  own.any_output = own.any_output || progress.any_output;
  if (settings_.on_progress) settings_.on_progress(this->progress());
}

void Turn::on_answer(std::size_t place, std::string_view text, Instant at) {
  Run& run = *run_;
  const bool waiting = !run.sentences.empty();
  run.streamed_bytes += text.size();
  if (run.streamed_bytes <= most_handed_bytes) run.sentences.add(text);
  if (waiting || run.sentences.empty()) return;
  run.sentence_at = at;
  StageCall& call = run.calls[callers_[place].open.value_or(0)];
  if (!call.handoff && plan_.speech_calls > 1) call.handoff = std::max(at, call.began);
  next_.set(loop_.now());
}

void Turn::time_call(StageCall& call, const Caller& caller, const Outcome& outcome) const {
  // A server may leave a reply open after its end marker, and an app would not wait for it.
  call.ended = std::min(outcome.ended_at, caller.concluded_at.value_or(outcome.ended_at));
  call.ended = std::max(call.ended, call.began);
  if (plan_.layout.stages[call.place].operation != Operation::generation) {
    call.first_token = call.first_output = call.last_output = call.ended;
    return;
  }
  const auto at = [sent_at = caller.call->progress().sent_at](std::optional<double> ms) {
    return ms ? std::optional(sent_at + from_ms(*ms)) : std::nullopt;
  };
  call.first_token = at(outcome.record.ttft_ms);
  call.first_output = at(outcome.record.ttfo_ms);
  call.last_output = at(outcome.record.total_ms);
}

void Turn::on_call_end(std::size_t place, Outcome outcome) {
  Run& run = *run_;
  Caller& caller = callers_[place];
  const std::size_t index = std::exchange(caller.open, std::nullopt).value_or(0);
  StageCall& call = run.calls[index];
  Record& record = outcome.record;
  time_call(call, caller, outcome);
  record.api = name_of(caller.settings.api);
  if (plan_.on_call) plan_.on_call(place, *caller.input, outcome);
  caller.input.reset();

  if (!run.ending && !run.failed) {
    if (record.status == Status::ok) run.cut = run.data.take(place, outcome);
    if (record.status != Status::ok || run.cut) {
      run.failed = index;
      run.quota.retry_after = outcome.quota.retry_after;
    }
    if (feeds_speech(place) && run.streamed_bytes > 0) {
      if (run.sentences.empty()) run.sentence_at = call.ended;
      run.sentences.finish();
    }
  }
  call.record = std::move(record);
  if (!run.ending) next_.set(loop_.now());
}

// Speech that is waiting for its sentence is not to blame, so it is the earliest that is open.
void Turn::time_out() {
  Run& run = *run_;
  const auto late =
      std::ranges::find_if(callers_, [](const auto& c) { return c.open.has_value(); });
  if (!run.failed) {
    run.failed = late == callers_.end() ? run.calls.size() - 1 : late->open;
    run.cut = {Status::timeout, "no end to the turn within " + format_duration(settings_.timeout)};
  }
  finish();
}

void Turn::finish() {
  Run& run = *run_;
  run.ending = true;
  next_.cancel();
  deadline_.cancel();
  for (Caller& caller : callers_) {
    if (caller.open) caller.call->cancel();
  }
  if (run.failed && run.cut) run.calls[*run.failed].record.status = run.cut->status;
  const Instant ended = std::ranges::max_element(run.calls, {}, &StageCall::ended)->ended;

  Outcome outcome{
      .record = turn_record(plan_, run.calls, {began(), ended, run.playback, run.failed, run.cut}),
      .replied_at = ended,
      .ended_at = ended,
      .quota = run.quota};
  if (run.start.keep_text) outcome.text = run.data.text();
  Record& record = outcome.record;
  record.scheduled_at = settings_.epoch.date(run.start.scheduled_at);
  record.started_at = settings_.epoch.date(began());
  record.send_lag_ms = to_ms(std::max(began() - run.start.scheduled_at, Duration{}));
  if (run.start.waiting_since) record.cap_wait_ms = to_ms(run.sent_at - began());
  if (settings_.on_progress) settings_.on_progress(progress());
  run_.reset();
  on_done_(std::move(outcome));
}

}  // namespace tokenpace::pipeline
