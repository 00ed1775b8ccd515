#pragma once
// One simulated replica. It is given the time, in milliseconds.
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "commands/plan/prefix_cache.h"
#include "commands/plan/server_model.h"

namespace tokenpace::plan {

constexpr double never = std::numeric_limits<double>::infinity();

// One attempt at a request. It must not move until it has ended or is cancelled.
struct Job {
  double input = 0, output = 1;
  double cached = 0;  // which the replica sets, where there are marks
  std::span<const routing::PrefixMark> marks;
  ServerModel::Noise noise;

  // The rest is the replica's.
  enum class State : std::uint8_t { absent, queued, delayed, prefilling, generating };
  State state = State::absent;
  std::multimap<double, Job*>::iterator place;
};

class Replica {
 public:
  struct Event {
    Job* job = nullptr;
    bool ended = false;  // else it has had its first token
  };

  // `slowness` multiplies all its times. `slots` takes the place of the model's.
  Replica(const ServerModel& model, double slowness, std::int64_t slots)
      : model_(model), slowness_(slowness), slots_(slots), cache_(model.cache_tokens) {}

  void submit(Job& job, double at);
  void cancel(Job& job, double at);
  [[nodiscard]] double next_at() const { return next_at_; }
  void step(std::vector<Event>& events);  // to that time

 private:
  void advance(double at);
  void settle();
  [[nodiscard]] double prefill_ms(const Job& job) const;
  void begin_generating(Job& job, std::vector<Event>& events);

  const ServerModel& model_;
  double slowness_;
  std::int64_t slots_, running_ = 0;
  PrefixCache cache_;
  double at_ = 0, next_at_ = never;

  std::deque<Job*> queue_, awaiting_prefill_;
  std::multimap<double, Job*> delayed_;  // by the time that each is due
  std::vector<Job*> prefilling_;
  double prefill_ends_at_ = never;
  // Every reply grows at one rate, so one count of tokens serves for them all.
  double tokens_ = 0, tokens_per_ms_ = 0, generation_ends_at_ = never;
  std::multimap<double, Job*> generating_;  // by the count at which each ends
};

}  // namespace tokenpace::plan
