#pragma once

// Keeps what the keys have spent in Redis, for replicas that start later or were out of touch.

#include <map>
#include <span>
#include <string>
#include <utility>

#include "gateway/routing/dispatcher.h"
#include "net/redis/client.h"

namespace tokenpace::gateway {

// For the thread of its Redis client.
class SpendSync {
 public:
  SpendSync(redis::Redis& redis, routing::Dispatcher& dispatcher)
      : redis_(redis), dispatcher_(dispatcher) {}

  // Reads this month's counts, and gives Redis those that it lacks.
  void reconcile(WallTime at);
  void queue(std::span<const SpendCount> counts);
  void send_queued();

 private:
  void take(Day day, const redis::Reply& reply);

  redis::Redis& redis_;
  routing::Dispatcher& dispatcher_;
  std::map<Day, std::map<std::string, double>> queued_;  // by field
};

}  // namespace tokenpace::gateway
