#pragma once
// What all the replies of one endpoint share, whether they go over HTTP or a WebSocket.

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "base/random.h"
#include "net/server.h"
#include "sim/engine.h"
#include "sim/job.h"
#include "sim/quota.h"
#include "sim/send_log.h"

namespace tokenpace::sim {

class Generation;

struct Backend {
  Faults draw_faults() { return {settings, random}; }
  std::string new_id();

  // Counts the job against the quota, whose headers it adds to `headers`, and queues it.
  std::variant<std::unique_ptr<Generation>, Refusal> start(Job job, net::Responder& responder,
                                                           Instant received_at, Headers& headers);

  net::Loop& loop;
  const Settings& settings;
  SendLog* log = nullptr;
  Engine engine{settings};
  Quota quota{settings};
  Random random{settings.seed};
  std::int64_t ids = 0;
};

}  // namespace tokenpace::sim
