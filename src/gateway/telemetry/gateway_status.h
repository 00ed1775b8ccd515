#pragma once

// The gateway's state at one moment, beyond what its records show.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "gateway/telemetry/tenant.h"
#include "model/policy.h"
#include "results/summary/agreement.h"
#include "results/summary/trial.h"

namespace tokenpace::telemetry {

// A client's open request that has had no token, or no more tokens, for `shortest` at least.
struct SilentRequest {
  static constexpr Duration shortest = 5s;

  std::string route;
  TenantId tenant = everyone;
  bool stream = true;
  WallTime sent_at, silent_since;
  double silent_ms = 0;
  std::optional<double> limit_ms;  // its budget's, while it has had no token
};

// Against one of a key's dollar limits.
struct KeySpend {
  std::string key;
  TenantId tenant = everyone;
  SpendPeriod period = SpendPeriod::day;
  double spent_usd = 0, limit_usd = 0;
};

struct GatewayStatus {
  struct Route {
    std::string name;
    std::optional<std::string> budget;
    std::int64_t queued = 0;
    bool semantic_paused = false;
  };
  struct Target {
    std::string name;
    std::int64_t in_flight = 0;
    bool ejected = false, paused = false;
    std::string_view cause;  // of its ejection
    std::optional<WallTime> ejected_at;
  };
  struct Cluster {
    bool up = false;
    std::int64_t replicas = 1;
  };

  std::vector<Route> routes;
  std::vector<Target> targets;
  std::optional<Cluster> cluster;
  std::vector<SilentRequest> silent;
  std::vector<KeySpend> spend;
  std::vector<results::TrialFinding> trials;
  std::vector<results::Agreement> agreement;
};

}  // namespace tokenpace::telemetry
