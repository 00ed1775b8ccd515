#include "loadgen/generator/virtual_user.h"

#include "llm/client/redaction.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "loadgen/generator/task_player.h"

namespace tokenpace::loadgen {

std::optional<Instant> pace(GeneratorState& state, const Request& request,
                            RateLimiter::Pass& pass) {
  const auto answer = state.shared_limits.rate_limiter.admit(request.likely, now());
  if (const auto* granted = std::get_if<RateLimiter::Pass>(&answer)) {
    pass = *granted;
    return std::nullopt;
  }
  if (const auto* until = std::get_if<Instant>(&answer)) {
    const std::scoped_lock lock(state.mutex);
    return state.held_until = *until;
  }
  state.halt(StopReason::quota);
  return Instant::max();
}

VirtualUser::VirtualUser(GeneratorState& state, net::Loop& loop, llm::Client& client,
                         std::function<void(Instant)> on_free)
    : state_(state),
      plan_(state.plan),
      loop_(loop),
      client_(client),
      on_free_(std::move(on_free)),
      call_(client.new_call(plan_.call,
                            [this](llm::Call::Outcome outcome) { ended(std::move(outcome)); })),
      pause_(loop_, [this] { pace_next_step(); }) {}

VirtualUser::~VirtualUser() = default;

void VirtualUser::begin(Job job) {
  begun_at_ = now();
  if (!job.task.recorded) {
    job_ = std::move(job);
    send();
    return;
  }
  if (!player_) {
    player_ = std::make_unique<TaskPlayer>(
        state_, loop_, client_, [this](std::optional<Record> last, std::int64_t sent, Instant at) {
          job_->step = sent;
          finish(std::move(last), at);
        });
  }
  job_ = {.claim = job.claim};
  player_->begin(std::move(job));
}

void VirtualUser::begin_at(Job job, Instant at) {
  job_ = std::move(job);
  pause_.set(at);
}

std::optional<PendingRequest> VirtualUser::open_request() const {
  if (!job_) return std::nullopt;
  if (!call_->active()) return PendingRequest{begun_at_, now()};
  const llm::CallProgress progress = call_->progress();
  // A caller's wait begins when their speech ends.
  if (job_->step == 0 && job_->task.request.input && job_->task.request.input->speech)
    return PendingRequest{std::max(begun_at_, progress.sent_at), progress.last_token_at};
  if (progress.last_token_at || job_->step == 0)
    return PendingRequest{begun_at_, progress.last_token_at};
  return PendingRequest{begun_at_, progress.sent_at};
}

void VirtualUser::cancel() {
  if (player_) {
    player_->cancel();
  } else if (call_->active()) {
    call_->cancel();
  } else if (job_) {
    pause_.cancel();
    finish(std::nullopt, now());
  }
}

void VirtualUser::send() {
  Job& job = *job_;
  const bool overdue = job.queued_at && now() >= *job.queued_at + plan_.call.timeout;
  const auto reserved =
      state_.shared_limits.cost_limiter.reserve(plan_.price, job.task.request.most);
  if (!reserved) state_.halt(StopReason::max_cost);
  reserved_usd_ = reserved.value_or(0);

  std::unique_lock lock(state_.mutex);
  // A backlog that is full has no other way to drain, but nothing else that halts a run may send.
  const bool halted = state_.halted && state_.halted != StopReason::backlog;
  if (halted && !job.queued_at) {
    lock.unlock();
    Record unsent;
    state_.shared_limits.cost_limiter.settle(reserved_usd_, plan_.price, unsent);
    state_.shared_limits.rate_limiter.settle(job.pass, {}, std::nullopt, now());
    finish(std::nullopt, now());
    return;
  }
  id_ = state_.shared_limits.next_id++;
  position_ = state_.next_position++;
  if (state_.joined) state_.starts.push_back(plan_.call.epoch.date(now()));
  others_in_flight_ = state_.in_flight++;
  lock.unlock();

  const llm::Call::Start start{.scheduled_at = job.due,
                               .waiting_since = job.queued_at,
                               .keep_text = plan_.keep_answers || job.step + 1 < job.claim.steps,
                               .input = job.task.request.input,
                               .step = job.step,
                               .steps = job.claim.steps};
  if (halted) {
    call_->abandon(start, {Status::cancelled, "stopped while waiting for the concurrency cap"});
  } else if (overdue) {
    call_->abandon(start, {Status::timeout, "no room under the concurrency cap within " +
                                                format_duration(plan_.call.timeout)});
  } else {
    call_->start(std::move(job.task.request.wire), start);
  }
}

void VirtualUser::label(Record& record) {
  Job& job = *job_;
  record.id = id_;
  record.position = position_;
  record.region = plan_.region;
  record.in_flight = others_in_flight_;
  record.round = job.claim.round;
  record.warmup = job.claim.warmup;
  record.asked_input_tokens = job.task.request.asked_input_tokens;
  record.asked_output_tokens = job.task.request.asked_output_tokens;
  record.prompt = job.task.prompt;
  record.repeated = job.task.repeated;
  if (job.paced > 0s) record.paced_ms = to_ms(job.paced);
  if (!job.task.follow) return;

  if (job.step == 0) {
    job.first_id = id_;
    job.began = record.started_at;
  } else {
    job.off_the_clock_ms += to_ms(job.paced) + record.send_lag_ms.value_or(0);
  }
  record.task = job.first_id;
  record.step = job.step;
  if (job.step + 1 == job.task.steps && record.status == Status::ok) {
    const bool spoken = operation_of(plan_.call.api) == Operation::realtime;
    const std::optional<double> last_ms = spoken ? record.duration_ms : record.total_ms;
    record.task_ms =
        to_ms(record.started_at - job.began + from_ms(last_ms.value_or(0) - job.off_the_clock_ms));
  }
}

void VirtualUser::ended(llm::Call::Outcome outcome) {
  Record& record = outcome.record;
  Job& job = *job_;
  label(record);
  if (record.prompt || record.api == pipeline_api)
    record.original_error = llm::strip_content(record);
  if (plan_.keep_answers) record.answer = outcome.text;
  state_.shared_limits.cost_limiter.settle(reserved_usd_, plan_.price, record);
  state_.shared_limits.rate_limiter.settle(job.pass, outcome.quota, record.quota,
                                           outcome.replied_at);
  if (record.quota == QuotaHit::exhausted) state_.halt(StopReason::quota);
  last_first_token_ = from_ms(record.ttft_ms.value_or(0));
  failures_in_a_row_ = record.status == Status::ok ? 0 : std::min(failures_in_a_row_ + 1, 2);

  if (++job.step == job.claim.steps || record.status != Status::ok) {
    finish(std::move(record), outcome.ended_at);
    return;
  }
  state_.keep(std::move(record));
  job.due = outcome.ended_at + job.task.pause;
  job.paced = {};
  job.queued_at.reset();
  prepare_next_step(std::move(outcome.text));
}

// After a cancellation no job follows, so a request that comes back late finds none.
void VirtualUser::prepare_next_step(std::string reply) {
  state_.feed.rush([this, follow = job_->task.follow, text = std::move(reply)]() mutable {
    loop_.post([this, request = follow(std::move(text))]() mutable {
      if (!job_) return;
      job_->task.request = std::move(request);
      pause_.set(job_->due);
    });
  });
}

void VirtualUser::pace_next_step() {
  Job& job = *job_;
  const auto until = job.admitted ? std::nullopt : pace(state_, job.task.request, job.pass);
  if (!until) {
    send();
  } else if (*until == Instant::max()) {
    finish(std::nullopt, now());
  } else {
    job.paced += *until - std::exchange(job.due, *until);
    pause_.set(*until);
  }
}

void VirtualUser::finish(std::optional<Record> last, Instant at) {
  const Job job = *std::exchange(job_, std::nullopt);
  if (job.hand_back) {
    job.hand_back(std::move(last), at);
    return;
  }
  on_free_(at);
  const std::scoped_lock lock(state_.mutex);
  if (last) {
    --state_.in_flight;
    state_.records.push_back(std::move(*last));
  }
  state_.request_limiter.end(job.claim, job.step, at);
  if (state_.at_rest()) state_.changed.notify_all();
}

}  // namespace tokenpace::loadgen
