#pragma once

// The changes that the dispatchers of a gateway's replicas send each other. Tenants, targets and
// routes are identified by numbers that are the same in all replicas.

#include <cstdint>
#include <map>
#include <vector>

#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

struct StateDelta {
  struct Hedging {
    double change = 0, usual_cost = 0;
  };
  struct Placement {
    std::uint64_t route = 0, target = 0;
    std::vector<PrefixMark> marks;  // less their tokens
    bool undone = false;
  };

  std::map<std::uint64_t, Use> tenants, targets;  // of their quotas
  std::map<std::uint64_t, Hedging> routes;
  std::vector<Placement> placements;
  std::vector<SpendDelta> reservations;
  std::vector<SpendCount> spend;
};

// What those numbers stand for in one replica.
struct Directory {
  std::map<std::uint64_t, Allowances> tenants;
  std::map<std::uint64_t, UpstreamState*> targets;
  std::map<std::uint64_t, const RoutePolicy*> routes;

  void add(const RoutePolicy& route);
};

}  // namespace tokenpace::routing
