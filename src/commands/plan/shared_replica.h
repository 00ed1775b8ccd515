#pragma once
// A replica whose replies share its speed, with no steps that can be seen from outside.
#include <deque>

#include "commands/plan/replica.h"

namespace tokenpace::plan {

class SharedReplica final : public Replica {
 public:
  using Replica::Replica;

  void submit(Job& job, double at) override;
  void cancel(Job& job, double at) override;
  void step(std::vector<Event>& events) override;

 private:
  void advance(double at);
  void settle();
  void begin_generating(Job& job, std::vector<Event>& events);

  double at_ = 0;
  std::deque<Job*> queue_, awaiting_prefill_;
  std::multimap<double, Job*> delayed_;  // by the time that each is due
  Job* prefilling_ = nullptr;
  double prefill_ends_at_ = never;
  // Every reply grows at one rate, so one count of tokens serves for them all.
  double tokens_ = 0, tokens_per_ms_ = 0, generation_ends_at_ = never;
  std::multimap<double, Job*> generating_;  // by the count at which each ends
};

}  // namespace tokenpace::plan
