#pragma once
// One simulated replica. It is given the time, in milliseconds.
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "commands/plan/prefix_cache.h"
#include "commands/plan/server_model.h"

namespace tokenpace::plan {

constexpr double never = std::numeric_limits<double>::infinity();

// What the model leaves open.
struct Assumptions {
  double slowness = 1;  // multiplies all its times
  std::int64_t slots = INT64_MAX;
  double memory_tokens = never;
};

inline Assumptions assumptions_of(const ServerModel& model) {
  return {1, model.slots.value_or(INT64_MAX), model.memory_tokens.value_or(never)};
}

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
  double unread = 0;  // tokens of its prompt
};

class Replica {
 public:
  struct Event {
    Job* job = nullptr;
    bool ended = false;  // else it has had its first token
  };

  // The model must outlive it.
  Replica(const ServerModel& model, const Assumptions& assumptions)
      : model_(model), assumed_(assumptions), cache_(model.cache_tokens) {}
  virtual ~Replica() = default;
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  virtual void submit(Job& job, double at) = 0;
  virtual void cancel(Job& job, double at) = 0;
  [[nodiscard]] double next_at() const { return next_at_; }
  virtual void step(std::vector<Event>& events) = 0;  // to that time

 protected:
  [[nodiscard]] bool has_room_for(const Job& job) const;
  void occupy(Job& job);  // which also finds what is cached of it
  void vacate(const Job& job);
  [[nodiscard]] double prefill_ms(const Job& job, double tokens) const;
  [[nodiscard]] double token_ms(std::int64_t replies) const;

  const ServerModel& model_;
  Assumptions assumed_;
  std::int64_t running_ = 0;
  double next_at_ = never;

 private:
  PrefixCache cache_;
  double held_tokens_ = 0;
};

// Of the kind that the model's prefill calls for.
std::unique_ptr<Replica> make_replica(const ServerModel& model, const Assumptions& assumptions);

}  // namespace tokenpace::plan
