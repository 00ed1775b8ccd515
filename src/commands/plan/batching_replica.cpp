#include "commands/plan/batching_replica.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenpace::plan {

void BatchingReplica::find_next_event() {
  next_at_ = std::min(delayed_.empty() ? never : delayed_.begin()->first, steps_.end_at());
}

void BatchingReplica::stop_at_the_next_step(double at) {
  if (steps_.count > 1)
    steps_.count = std::min(std::floor((at - steps_.began_at) / steps_.each_ms) + 1, steps_.count);
}

void BatchingReplica::submit(Job& job, double at) {
  job.state = Job::State::delayed;
  job.place = delayed_.emplace(
      at + (assumed_.slowness * job.noise.wait * model_.fixed_ms) + job.noise.stall_ms, &job);
  find_next_event();
}

// The step that has begun runs on.
void BatchingReplica::cancel(Job& job, double at) {
  using enum Job::State;
  const Job::State state = std::exchange(job.state, absent);
  if (state == delayed) delayed_.erase(job.place);
  if (state == queued) std::erase(queue_, &job);
  if (state == prefilling) std::erase(prefilling_, &job);
  if (state == generating) generating_.erase(job.place);
  if (state == prefilling || state == generating) vacate(job);
  stop_at_the_next_step(at);
  find_next_event();
}

void BatchingReplica::end_steps(std::vector<Event>& events) {
  steps_done_ += std::exchange(steps_.count, 0);
  for (; !prefilling_.empty() && prefilling_.front()->unread <= 0; prefilling_.pop_front()) {
    Job& job = *prefilling_.front();
    job.state = Job::State::generating;
    job.place =
        generating_.emplace(steps_done_ + std::round((job.output - 1) * job.noise.pace), &job);
    events.push_back({&job, false});
  }
  while (!generating_.empty() && generating_.begin()->first <= steps_done_) {
    Job& job = *generating_.extract(generating_.begin()).mapped();
    job.state = Job::State::absent;
    vacate(job);
    events.push_back({&job, true});
  }
}

void BatchingReplica::begin_steps(double at) {
  for (; !queue_.empty() && has_room_for(*queue_.front()); queue_.pop_front()) {
    Job& job = *prefilling_.emplace_back(queue_.front());
    job.state = Job::State::prefilling;
    occupy(job);
  }
  if (running_ == 0) return;
  steps_ = {at, 0, prefilling_.empty() ? generating_.begin()->first - steps_done_ : 1};
  std::int64_t replies = std::ssize(generating_);
  double room = model_.step_tokens;
  for (auto job = prefilling_.begin(); job != prefilling_.end() && room > 0; ++job) {
    const double tokens = std::min((*job)->unread, room);
    steps_.each_ms += prefill_ms(**job, tokens);
    room -= tokens;
    (*job)->unread -= tokens;
    replies += (*job)->unread <= 0 ? 1 : 0;
  }
  steps_.each_ms += token_ms(replies);
}

void BatchingReplica::step(std::vector<Event>& events) {
  const double at = next_at_;
  if (at == steps_.end_at()) {
    end_steps(events);
  } else {
    Job& job = *queue_.emplace_back(delayed_.extract(delayed_.begin()).mapped());
    job.state = Job::State::queued;
    if (has_room_for(*queue_.front())) stop_at_the_next_step(at);
  }
  if (steps_.count == 0) begin_steps(at);
  find_next_event();
}

}  // namespace tokenpace::plan
