#pragma once
// A replica with continuous batching. Each step reads some prompt tokens, and gives every reply one
// token.
#include <deque>

#include "commands/plan/replica.h"

namespace tokenpace::plan {

class BatchingReplica final : public Replica {
 public:
  using Replica::Replica;

  void submit(Job& job, double at) override;
  void cancel(Job& job, double at) override;
  void step(std::vector<Event>& events) override;

 private:
  // Steps that are all alike, which are simulated as one.
  struct Steps {
    double began_at = 0, each_ms = 0, count = 0;

    [[nodiscard]] double end_at() const { return count > 0 ? began_at + (count * each_ms) : never; }
  };

  void end_steps(std::vector<Event>& events);
  void begin_steps(double at);
  void stop_at_the_next_step(double at);
  void find_next_event();

  std::multimap<double, Job*> delayed_;  // on their way to it, by the time that each arrives
  std::deque<Job*> queue_, prefilling_;
  std::multimap<double, Job*> generating_;  // by the step at which each ends
  Steps steps_;
  double steps_done_ = 0;
};

}  // namespace tokenpace::plan
