#pragma once

// Sends pings that keep models loaded and common prefixes in their upstreams' caches.

#include <map>
#include <string>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway::keep_warm {

// Notes the prefix of a request that is being sent to that target.
void note_opening(const RequestContext& context, const Upstream& upstream);

// Sends the pings of every route that keeps warm. It lives on one worker's thread.
class Warmer {
 public:
  explicit Warmer(Worker& worker);

  void follow();  // adopts the worker's current configuration

 private:
  void send_due_pings(const Route& route, Instant at);
  void wake_model(const Route& route, const Upstream& upstream, Instant at);
  void send(const Route& route, WarmList::Ping ping, Instant at);

  Worker& worker_;
  net::Timer timer_;
  Instant began_ = now();
  std::map<std::string, Instant> capped_at_;  // by route: when that was last logged
};

}  // namespace tokenpace::gateway::keep_warm
