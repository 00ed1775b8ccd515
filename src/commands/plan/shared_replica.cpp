#include "commands/plan/shared_replica.h"

#include <algorithm>
#include <utility>

namespace tokenpace::plan {

void SharedReplica::advance(double at) {
  if (!generating_.empty()) tokens_ += (at - at_) * tokens_per_ms_;
  at_ = at;
}

// Starts whatever can start, and finds the time of the next event.
void SharedReplica::settle() {
  for (; !queue_.empty() && has_room_for(*queue_.front()); queue_.pop_front()) {
    Job& job = *queue_.front();
    const double fixed_ms =
        model_.fixed_ms + (model_.fixed_ms_per_other * static_cast<double>(running_));
    occupy(job);
    const double ms = (assumed_.slowness * job.noise.wait * fixed_ms) + job.noise.stall_ms +
                      (model_.prefill == Prefill::side_by_side ? prefill_ms(job, job.unread) : 0);
    job.state = Job::State::delayed;
    job.place = delayed_.emplace(at_ + ms, &job);
  }
  if (prefill_ends_at_ == never && !awaiting_prefill_.empty()) {
    prefilling_ = awaiting_prefill_.front();
    awaiting_prefill_.pop_front();
    prefill_ends_at_ = at_ + prefill_ms(*prefilling_, prefilling_->unread);
  }
  tokens_per_ms_ = (prefill_ends_at_ == never ? 1 : 1 - model_.prefill_blocks) / token_ms(running_);
  const double left = generating_.empty() ? never : generating_.begin()->first - tokens_;
  generation_ends_at_ = left <= 0 ? at_ : never;
  if (left > 0 && tokens_per_ms_ > 0) generation_ends_at_ = at_ + (left / tokens_per_ms_);
  next_at_ = std::min(
      {delayed_.empty() ? never : delayed_.begin()->first, prefill_ends_at_, generation_ends_at_});
}

void SharedReplica::submit(Job& job, double at) {
  advance(at);
  job.state = Job::State::queued;
  queue_.push_back(&job);
  settle();
}

// A prefill that has begun runs on.
void SharedReplica::cancel(Job& job, double at) {
  using enum Job::State;
  advance(at);
  const Job::State state = std::exchange(job.state, absent);
  if (state == queued) std::erase(queue_, &job);
  if (state == delayed) delayed_.erase(job.place);
  if (state == prefilling) std::erase(awaiting_prefill_, &job);
  if (prefilling_ == &job) prefilling_ = nullptr;
  if (state == generating) generating_.erase(job.place);
  if (state != queued && state != absent) vacate(job);
  settle();
}

void SharedReplica::begin_generating(Job& job, std::vector<Event>& events) {
  job.state = Job::State::generating;
  job.place = generating_.emplace(tokens_ + ((job.output - 1) * job.noise.pace), &job);
  events.push_back({&job, false});
}

void SharedReplica::step(std::vector<Event>& events) {
  advance(next_at_);
  if (at_ == generation_ends_at_) {
    Job* job = generating_.extract(generating_.begin()).mapped();
    job->state = Job::State::absent;
    vacate(*job);
    events.push_back({job, true});
  } else if (at_ == prefill_ends_at_) {
    if (Job* job = std::exchange(prefilling_, nullptr)) begin_generating(*job, events);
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
