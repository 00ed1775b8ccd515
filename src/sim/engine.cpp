#include "sim/engine.h"

#include <algorithm>

namespace tokenpace::sim {

bool Engine::join(Request& request, Instant at) {
  if (settings_.slots == 0 || running_ < settings_.slots) {
    if (running_ == 0 && settings_.unload_after && at - idle_since_ >= *settings_.unload_after) {
      loaded_at_.reset();
    }
    admit(request, at);
    return true;
  }
  if (settings_.max_queue && std::ssize(queue_) >= *settings_.max_queue) return false;
  request.place_in_queue = queue_.insert(queue_.end(), &request);
  return true;
}

void Engine::admit(Request& request, Instant at) {
  ++running_;
  request.running = true;
  request.on_admitted(at);
}

void Engine::leave(Request& request, Instant at) {
  if (request.place_in_queue) queue_.erase(*request.place_in_queue);
  request.place_in_queue.reset();
  if (!request.running) return;
  request.running = false;
  --running_;
  idle_since_ = at;
  if (queue_.empty()) return;
  Request& next = *queue_.front();
  queue_.pop_front();
  next.place_in_queue.reset();
  admit(next, at);
}

Engine::Start Engine::start(const Prompt& prompt, Instant admitted_at) {
  if (!first_start_) first_start_ = admitted_at;
  if (!loaded_at_) loaded_at_ = admitted_at + settings_.cold_start;
  std::int64_t cached = settings_.prefix_cache ? cache_.use(prompt) : 0;
  if (cached < settings_.least_cached) cached = 0;
  return {.load = std::max(*loaded_at_ - admitted_at, Duration{}),
          .prefill = settings_.prefill_per_token * (prompt.tokens() - cached),
          .cached_tokens = cached};
}

Duration Engine::under_load(Duration alone, Instant at) const {
  const auto others = static_cast<double>(std::max<std::int64_t>(running_ - 1, 0));
  return scaled(alone, (1 + (settings_.batch_slowdown * others)) * slowness(at));
}

double Engine::slowness(Instant at) const {
  const bool slow = settings_.slow_after && at - first_start_.value_or(at) >= *settings_.slow_after;
  return slow ? settings_.slow_by : 1;
}

// Each period ends in its freeze.
Instant Engine::after_freeze(Instant due) const {
  if (settings_.freeze == 0s) return due;
  const Duration left =
      settings_.freeze_every - ((due - first_start_.value_or(due)) % settings_.freeze_every);
  return left <= settings_.freeze ? due + left : due;
}

}  // namespace tokenpace::sim
