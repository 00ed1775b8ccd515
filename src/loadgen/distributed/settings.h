#pragma once
// The settings of a distributed run, and its first connection to Redis.

#include <functional>
#include <optional>
#include <string>

#include "loadgen/distributed/message_bus.h"

namespace tokenpace::distributed {

struct Settings {
  redis::ServerAddress address;
  Rank rank;
  Duration wait = 5min;    // for every rank to start
  Duration timeout = 10s;  // of silence, before a rank or Redis counts as lost
  std::optional<double> max_cost;
  std::function<bool()> interrupted;
  std::function<void(const std::string&)> say;  // a line for the user
};

constexpr Duration report_interval = 50ms;

// Nothing where it was interrupted. Throws Error.
std::optional<redis::SharedClock> reach_redis(MessageBus& bus, const Settings& settings);

std::string host_name();

}  // namespace tokenpace::distributed
