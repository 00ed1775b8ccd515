#include "loadgen/generator/worker.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include "base/scheduling.h"

namespace tokenpace::loadgen {
namespace {

// Without a pause, a virtual user would hammer a server that is down and flood the store.
constexpr Duration pause_after_repeated_failure = 50ms;
constexpr std::size_t most_queued_bytes = std::size_t{512} << 20U;

std::int64_t share_of(std::int64_t whole, std::int64_t index, const LoadPlan& plan) {
  return Share{.rank = index, .ranks = plan.threads}.part_of(whole);
}

// An open loop keeps spare connections for a burst, and for arrivals during a slow handshake.
net::PoolOptions pool_options_of(const LoadPlan& plan, std::int64_t index) {
  if (!plan.warm_connections) return {};
  std::int64_t requests = plan.concurrency.value_or(1);
  if (plan.open_rate) {
    const std::int64_t spares = 16 + std::llround(std::min(*plan.open_rate / 4, 1'000.0));
    requests = std::min({spares, plan.concurrency.value_or(spares),
                         plan.limits.warmup + plan.limits.requests.value_or(spares)});
  }
  return {.requests =
              static_cast<std::size_t>(std::max<std::int64_t>(share_of(requests, index, plan), 1)),
          .beyond_use = plan.open_rate && requests != plan.concurrency};
}

}  // namespace

Worker::UserSlot::UserSlot(Worker& worker)
    : user(worker.state_, worker.loop_, *worker.client_,
           [this, &worker](Instant at) { worker.freed(*this, at); }),
      timer(worker.loop_, [this, &worker] { worker.begin_next(*this); }) {}

void Worker::UserSlot::wake_at(Instant at) {
  due = at;
  timer.set(at);
}

Worker::Worker(GeneratorState& state, std::int64_t index)
    : state_(state),
      plan_(state.plan),
      index_(index),
      client_(llm::make_client(plan_.call, loop_, plan_.route, pool_options_of(plan_, index))),
      arrival_(loop_, [this] { schedule_ ? keep_schedule() : arrive(); }),
      queue_(loop_, [this] { serve_queue(); }),
      schedule_(plan_.schedule),
      thread_([this] { run(); }) {}

Worker::~Worker() {
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

void Worker::run() {
  try {
    wake_promptly();
    client_->warm_up([this] {
      const std::scoped_lock lock(state_.mutex);
      --state_.warming;
      state_.changed.notify_all();
    });
    loop_.run();
  } catch (...) {
    const std::scoped_lock lock(state_.mutex);
    state_.failure = std::current_exception();
    state_.changed.notify_all();
  }
}

void Worker::start_round(Instant at) {
  loop_.post([this, at] {
    if (plan_.open_rate) {
      arrive();
    } else if (schedule_) {
      not_before_ = std::max(not_before_, at);
      keep_schedule();
    } else {
      wake_users(at);
    }
  });
}

void Worker::cancel() {
  loop_.post([this] {
    for (UserSlot& slot : slots_) slot.user.cancel();
    serve_queue();
  });
}

bool Worker::have_next(net::Timer& retry) {
  if (next_ || dry_) return !dry_;
  TaskFeed::Taken taken = state_.feed.take();
  next_ = std::move(taken.task);
  dry_ = taken.dry;
  if (dry_) {
    const std::scoped_lock lock(state_.mutex);
    ++state_.dry;
    state_.changed.notify_all();
  } else if (!next_) {
    retry.set(now() + 200us);
  }
  return next_.has_value();
}

std::optional<Job> Worker::claim(Instant at, const RateLimiter::Pass& pass) {
  std::unique_lock lock(state_.mutex);
  const auto claimed =
      state_.halted ? std::nullopt : state_.request_limiter.begin(next_->steps, at);
  lock.unlock();
  if (claimed) return Job{.task = *std::exchange(next_, {}), .claim = *claimed, .pass = pass};
  state_.shared_limits.rate_limiter.settle(pass, {}, std::nullopt, at);
  return std::nullopt;
}

void Worker::freed(UserSlot& slot, Instant at) {
  const Duration pause = slot.user.failing() ? pause_after_repeated_failure : 0s;
  if (!plan_.open_rate && !schedule_) {
    slot.wake_at(at + std::max(plan_.idle, pause));
    return;
  }
  free_.push_back(&slot);
  if (schedule_) {
    if (slot.alone && slot.user.succeeded())
      schedule_->answered(at - slot.due, slot.user.last_first_token());
    not_before_ = std::max(not_before_, at + pause);
    arrival_.set({});
    return;
  }
  const std::scoped_lock lock(state_.mutex);
  --state_.admitted_tasks;
  if (!state_.queue.empty()) queue_.set({});
}

void Worker::wake_users(Instant at) {
  const std::int64_t users = plan_.concurrency.value_or(1);
  for (std::int64_t place = index_; UserSlot * slot : std::exchange(free_, {})) {
    slot->wake_at(std::max(at + (plan_.stagger / users * place), slot->due));
    place += plan_.threads;
  }
  const Duration spread = std::max(plan_.ramp, plan_.stagger);
  for (auto i = std::ssize(slots_); i < share_of(users, index_, plan_); ++i) {
    const std::int64_t place = index_ + (i * plan_.threads);
    slots_.emplace_back(*this).wake_at(at + plan_.idle + (spread / users * place));
  }
}

void Worker::begin_next(UserSlot& slot) {
  {
    const std::scoped_lock lock(state_.mutex);
    if (!state_.request_limiter.has_room(now())) {
      slot.paced = {};
      free_.push_back(&slot);
      return;
    }
  }
  if (!have_next(slot.timer)) return;
  RateLimiter::Pass pass;
  if (const auto until = pace(state_, next_->request, pass)) {
    if (*until == Instant::max()) return;
    slot.paced += *until - slot.due;
    slot.wake_at(*until);
  } else if (auto job = claim(now(), pass)) {
    job->due = slot.due;
    job->paced = std::exchange(slot.paced, {});
    slot.user.begin(std::move(*job));
  } else {
    free_.push_back(&slot);
  }
}

void Worker::keep_schedule() {
  std::vector<PendingRequest> open;
  for (const UserSlot& slot : slots_) {
    if (const auto request = slot.user.open_request()) open.push_back(*request);
  }
  const Instant due = std::max(schedule_->next(open), not_before_);
  if (due > now()) {
    arrival_.set(open.empty() ? due : std::min(due, now() + schedule_->recheck_interval()));
    return;
  }
  {
    const std::scoped_lock lock(state_.mutex);
    // Where targets take turns, a turn lasts for as long as its request is late.
    if (!open.empty()) state_.request_limiter.extend_round();
    if (!state_.request_limiter.has_room(now())) return;
  }
  if (!have_next(arrival_)) return;
  RateLimiter::Pass pass;
  if (const auto until = pace(state_, next_->request, pass)) {
    if (*until == Instant::max()) return;
    next_paced_ += *until - due;
    not_before_ = *until;
  } else if (auto job = claim(now(), pass)) {
    UserSlot& slot = free_slot();
    slot.due = job->due = due;
    slot.alone = open.empty();
    job->paced = std::exchange(next_paced_, {});
    schedule_->sent(due);
    slot.user.begin(std::move(*job));
  }
  arrival_.set({});
}

// A wait for the user's quota postpones the whole schedule, so that no burst follows it.
void Worker::arrive() {
  constexpr int most_between_reads = 16;
  for (int sent = 0; have_next(arrival_); ++sent) {
    std::unique_lock lock(state_.mutex);
    if (!state_.origin) state_.origin = state_.round_start - next_->at;
    const Instant due = *state_.origin + next_->at;
    if (state_.halted || !state_.request_limiter.has_room(std::min(due, now()))) return;
    lock.unlock();
    if (due > now() || sent == most_between_reads) {
      arrival_.set(due);
      return;
    }
    RateLimiter::Pass pass;
    if (const auto until = pace(state_, next_->request, pass)) {
      if (*until == Instant::max()) return;
      next_paced_ += *until - due;
      lock.lock();
      state_.origin = std::max(*state_.origin, *until - next_->at);
      continue;
    }
    auto job = claim(due, pass);
    if (!job) return;
    job->due = due;
    job->paced = std::exchange(next_paced_, {});
    admit(std::move(*job));
  }
}

void Worker::admit(Job job) {
  std::unique_lock lock(state_.mutex);
  const bool waits =
      plan_.concurrency && (!state_.queue.empty() || state_.admitted_tasks >= *plan_.concurrency);
  if (waits) {
    job.queued_at = now();
    state_.queued_bytes += job.task.bytes() + sizeof job;
    state_.queue.push_back(std::move(job));
  } else {
    ++state_.admitted_tasks;
  }
  const bool full =
      state_.queued_bytes > most_queued_bytes || state_.admitted_tasks >= plan_.most_open;
  lock.unlock();
  if (full) state_.halt(StopReason::backlog);
  if (!waits) free_slot().user.begin(std::move(job));  // NOLINT(bugprone-use-after-move)
}

void Worker::serve_queue() {
  std::unique_lock lock(state_.mutex);
  if (state_.queue.empty() || state_.admitted_tasks >= plan_.concurrency) return;
  Job job = std::move(state_.queue.front());
  state_.queue.pop_front();
  state_.queued_bytes -= job.task.bytes() + sizeof job;
  ++state_.admitted_tasks;
  lock.unlock();
  queue_.set({});
  free_slot().user.begin(std::move(job));
}

Worker::UserSlot& Worker::free_slot() {
  if (free_.empty()) return slots_.emplace_back(*this);
  UserSlot& slot = *free_.back();
  free_.pop_back();
  return slot;
}

}  // namespace tokenpace::loadgen
