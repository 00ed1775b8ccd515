#pragma once
// The simulated model's slots, queue, cache and cold start. It reads no clock and does no I/O.

#include <cstdint>
#include <functional>
#include <list>
#include <optional>

#include "base/clock.h"
#include "sim/prompt.h"
#include "sim/settings.h"

namespace tokenpace::sim {

class Engine {
 public:
  explicit Engine(const Settings& settings) : settings_(settings) {}

  // A request's claim on a slot, from joining until leaving.
  struct Request {
    std::function<void(Instant)> on_admitted;
    bool running = false;
    std::optional<std::list<Request*>::iterator> place_in_queue;
  };

  // False where the queue is full. With a slot free, it calls on_admitted before it returns.
  bool join(Request& request, Instant at);
  void leave(Request& request, Instant at);

  struct Start {
    Duration load{};  // the wait for a cold model
    Duration prefill{};
    std::int64_t cached_tokens = 0;
  };
  Start start(const Prompt& prompt, Instant admitted_at);

  // The time per token at the present load.
  [[nodiscard]] Duration token_time(Instant at) const { return under_load(settings_.tpot, at); }
  // The same for a chunk of speech.
  [[nodiscard]] Duration chunk_time(Instant at) const {
    return under_load(scaled(settings_.audio_chunk, 1 / settings_.speech_speed), at);
  }
  // The factor on every time, once the engine has turned slow.
  [[nodiscard]] double slowness(Instant at) const;
  // `due`, or the end of the freeze that it falls in.
  [[nodiscard]] Instant after_freeze(Instant due) const;

 private:
  void admit(Request& request, Instant at);
  [[nodiscard]] Duration under_load(Duration alone, Instant at) const;

  const Settings& settings_;
  std::int64_t running_ = 0;
  std::list<Request*> queue_;
  PrefixCache cache_;
  std::optional<Instant> first_start_, loaded_at_;
  Instant idle_since_;
};

}  // namespace tokenpace::sim
