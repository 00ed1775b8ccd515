#include "loadgen/generator/task_player.h"

#include <algorithm>
#include <utility>

#include "base/units.h"

namespace tokenpace::loadgen {

TaskPlayer::TaskPlayer(GeneratorState& state, net::Loop& loop, llm::Client& client, Callback on_end)
    : state_(state), loop_(loop), client_(client), on_end_(std::move(on_end)) {}

void TaskPlayer::begin(Job job) {
  const TaskShape& shape = *job.task.recorded->shape;
  const Instant origin = job.queued_at ? now() : job.due;
  const double queued_ms = to_ms(origin - job.queued_at.value_or(origin));
  const auto calls = static_cast<std::size_t>(job.claim.steps);
  playing_ = {.job = std::move(job),
              .origin = origin,
              .on_the_clock = {shape, 0},
              .measured = {shape, queued_ms},
              .due = std::vector<std::optional<Instant>>(calls),
              .calls = std::vector<Stage>(calls)};
  {
    const std::scoped_lock lock(state_.mutex);
    cancelled_ = state_.halted && state_.halted != StopReason::backlog;
  }
  send_what_is_due();
}

void TaskPlayer::cancel() {
  cancelled_ = true;
  for (VirtualUser& user : users_) user.cancel();
}

// A task that begins once the run has stopped has only its first call, which records that.
void TaskPlayer::send_what_is_due() {
  Playing& playing = *playing_;
  Job& whole = playing.job;
  for (std::size_t number = 0; number < (cancelled_ ? 1 : playing.due.size()); ++number) {
    const std::optional<double> start_ms = playing.on_the_clock.start_of(number);
    if (playing.due[number] || !start_ms) continue;
    const Instant due = playing.origin + from_ms(cancelled_ ? 0 : *start_ms);
    playing.due[number] = due;
    if (free_.empty()) free_.push_back(&users_.emplace_back(state_, loop_, client_, nullptr));
    VirtualUser* user = free_.back();
    free_.pop_back();

    Job job{.task = {.request = std::move(number == 0 ? whole.task.request
                                                      : whole.task.recorded->later[number - 1])},
            .claim = {.steps = 1, .round = whole.claim.round, .warmup = whole.claim.warmup},
            .due = due,
            .hand_back = [this, user, number](std::optional<Record> record, Instant at) {
              free_.push_back(user);
              call_ended(number, std::move(record), at);
            }};
    if (number == 0) {
      job.admitted = true;
      job.pass = whole.pass;
      job.paced = whole.paced;
      if (whole.queued_at) job.due = *(job.queued_at = due - (playing.origin - *whole.queued_at));
    }
    ++playing.open;
    user->begin_at(std::move(job), due);
  }
}

void TaskPlayer::take(std::size_t number, Record& record, Instant at) {
  Playing& playing = *playing_;
  const RecordedTask& recorded = *playing.job.task.recorded;
  ++playing.sent;
  if (recorded.part == TaskPart::lone_call) return;
  if (!playing.job.first_id) playing.job.first_id = record.id;
  record.task = playing.job.first_id;
  record.step = static_cast<std::int64_t>(number);
  if (record.status != Status::ok) return;

  // The wait for the concurrency cap is in the task's time already.
  const double queued_ms = record.cap_wait_ms.value_or(0);
  const auto own = [&](std::optional<double> ms) {
    return std::max(ms.value_or(0) - queued_ms, 0.0);
  };
  Stage& stage = playing.calls[number] = stage_of(record, "", 0);
  stage.ms = own(stage.ms);
  stage.ttft_ms = own(stage.ttft_ms);
  if (stage.ttfo_ms) stage.ttfo_ms = own(stage.ttfo_ms);
  // Among ranks, a record gets another id when it is merged.
  if (state_.plan.share.ranks == 1) stage.request = record.id;
  playing.measured.end_call(number, {stage.ms, *stage.ttft_ms});
  const double since_due_ms = to_ms(at - playing.due[number].value_or(at));
  playing.on_the_clock.end_call(number, {since_due_ms, since_due_ms});

  if (++playing.succeeded < recorded.shape->calls()) return;
  if (recorded.part == TaskPart::in_doubt) {
    record.untimed = true;
    return;
  }
  record.task_ms = to_millionths(playing.measured.wait_ms().value_or(0));
  record.stages = stages_text(playing.measured.stages(playing.calls));
}

// What waits for a call that failed is never sent.
void TaskPlayer::call_ended(std::size_t number, std::optional<Record> record, Instant at) {
  --playing_->open;
  if (record) take(number, *record, at);
  if (!cancelled_) send_what_is_due();
  if (playing_->open == 0) {
    const std::int64_t sent = std::exchange(playing_, std::nullopt)->sent;
    on_end_(std::move(record), sent, at);
  } else if (record) {
    state_.keep(std::move(*record));
  }
}

}  // namespace tokenpace::loadgen
