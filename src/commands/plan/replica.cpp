#include "commands/plan/replica.h"

#include <algorithm>
#include <cmath>

#include "commands/plan/batching_replica.h"
#include "commands/plan/shared_replica.h"

namespace tokenpace::plan {

bool Replica::has_room_for(const Job& job) const {
  return running_ == 0 || (running_ < assumed_.slots &&
                           held_tokens_ + job.input + job.output <= assumed_.memory_tokens);
}

void Replica::occupy(Job& job) {
  ++running_;
  held_tokens_ += job.input + job.output;
  if (!job.marks.empty())
    job.cached = std::clamp(cache_.use(job.marks), 0.0, std::max(job.input - 1, 0.0));
  job.unread = job.input - job.cached;
}

void Replica::vacate(const Job& job) {
  --running_;
  held_tokens_ -= job.input + job.output;
}

double Replica::prefill_ms(const Job& job, double tokens) const {
  const double context = job.input - job.unread + (tokens / 2);
  return assumed_.slowness * job.noise.wait * tokens *
         (model_.prefill_ms + (model_.prefill_ms_per_context * context) +
          (model_.prefill_ms_per_prompt / std::max(job.input - job.cached, 1.0)));
}

double Replica::token_ms(std::int64_t replies) const {
  return std::max(assumed_.slowness * model_.token_ms_with(replies), 1e-6);
}

std::unique_ptr<Replica> make_replica(const ServerModel& model, const Assumptions& assumptions) {
  if (model.prefill == Prefill::in_steps)
    return std::make_unique<BatchingReplica>(model, assumptions);
  return std::make_unique<SharedReplica>(model, assumptions);
}

}  // namespace tokenpace::plan
