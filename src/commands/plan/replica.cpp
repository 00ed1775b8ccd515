#include "commands/plan/replica.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenpace::plan {

double Replica::prefill_ms(const Job& job) const {
  const double context = (job.input + job.cached) / 2;
  return slowness_ * job.noise.wait * (job.input - job.cached) *
         (model_.prefill_ms + (model_.prefill_ms_per_context * context));
}

void Replica::advance(double at) {
  if (!generating_.empty()) tokens_ += (at - at_) * tokens_per_ms_;
  at_ = at;
}

// Starts whatever can start, and finds the time of the next event.
void Replica::settle() {
  constexpr double tokens_in_a_batch = 2'048;
  for (; running_ < slots_ && !queue_.empty(); queue_.pop_front()) {
    Job& job = *queue_.front();
    if (!job.marks.empty())
      job.cached = std::clamp(cache_.use(job.marks), 0.0, std::max(job.input - 1, 0.0));
    const double fixed_ms =
        model_.fixed_ms + (model_.fixed_ms_per_other * static_cast<double>(running_++));
    const double ms = (slowness_ * job.noise.wait * fixed_ms) + job.noise.stall_ms +
                      (model_.prefill == Prefill::side_by_side ? prefill_ms(job) : 0);
    job.state = Job::State::delayed;
    job.place = delayed_.emplace(at_ + ms, &job);
  }
  if (prefill_ends_at_ == never && !awaiting_prefill_.empty()) {
    prefill_ends_at_ = at_;
    double room = model_.prefill == Prefill::together ? tokens_in_a_batch : 0;
    do {
      const Job& job = *prefilling_.emplace_back(awaiting_prefill_.front());
      awaiting_prefill_.pop_front();
      prefill_ends_at_ += prefill_ms(job);
      room -= job.input - job.cached;
    } while (!awaiting_prefill_.empty() &&
             awaiting_prefill_.front()->input - awaiting_prefill_.front()->cached < room);
  }
  const double others =
      std::pow(static_cast<double>(std::max<std::int64_t>(running_ - 1, 0)), model_.batch_exponent);
  tokens_per_ms_ =
      (prefill_ends_at_ == never ? 1 : 1 - model_.prefill_blocks) /
      std::max(slowness_ * (model_.token_ms + (model_.token_ms_per_other * others)), 1e-6);
  const double left = generating_.empty() ? never : generating_.begin()->first - tokens_;
  generation_ends_at_ = left <= 0 ? at_ : never;
  if (left > 0 && tokens_per_ms_ > 0) generation_ends_at_ = at_ + (left / tokens_per_ms_);
  next_at_ = std::min(
      {delayed_.empty() ? never : delayed_.begin()->first, prefill_ends_at_, generation_ends_at_});
}

void Replica::submit(Job& job, double at) {
  advance(at);
  job.state = Job::State::queued;
  queue_.push_back(&job);
  settle();
}

// A prefill that has begun runs on.
void Replica::cancel(Job& job, double at) {
  using enum Job::State;
  advance(at);
  const Job::State state = std::exchange(job.state, absent);
  if (state == queued) std::erase(queue_, &job);
  if (state == delayed) delayed_.erase(job.place);
  if (state == prefilling && std::erase(prefilling_, &job) == 0)
    std::erase(awaiting_prefill_, &job);
  if (state == generating) generating_.erase(job.place);
  if (state != queued && state != absent) --running_;
  settle();
}

void Replica::begin_generating(Job& job, std::vector<Event>& events) {
  job.state = Job::State::generating;
  job.place = generating_.emplace(tokens_ + ((job.output - 1) * job.noise.pace), &job);
  events.push_back({&job, false});
}

void Replica::step(std::vector<Event>& events) {
  advance(next_at_);
  if (at_ == generation_ends_at_) {
    Job* job = generating_.extract(generating_.begin()).mapped();
    job->state = Job::State::absent;
    --running_;
    events.push_back({job, true});
  } else if (at_ == prefill_ends_at_) {
    for (Job* job : std::exchange(prefilling_, {})) begin_generating(*job, events);
    prefill_ends_at_ = never;
  } else if (Job* job = delayed_.extract(delayed_.begin()).mapped();
             model_.prefill == Prefill::side_by_side) {
    begin_generating(*job, events);
  } else {
    job->state = Job::State::prefilling;
    awaiting_prefill_.push_back(job);
  }
  settle();
}

}  // namespace tokenpace::plan
