#pragma once

// How one viewer's traffic has gone in the last minutes, on every replica, by the store.

#include <map>
#include <optional>
#include <vector>

#include "gateway/console/address.h"
#include "gateway/telemetry/route_health.h"
#include "results/summary/summary.h"

namespace tokenpace::console {

struct Present {
  results::RunSummary summary;
  bool whole = true;  // else only each route's latest requests are in it
  // What one gateway would have found, had it relayed them all. None where it did.
  std::vector<telemetry::RouteTrouble> troubles;
  // Of the requests that other replicas relayed, when the tenth latest of each route began.
  std::map<std::string, WallTime> heard_elsewhere;
  WallTime first_started_at = WallTime::max();
  std::optional<WallTime> last_ended_at;
};

// Both throw Error.
Present read_present(history::Catalog& catalog, history::Scanner& scanner, const Viewer& viewer,
                     const std::string& own_run, const telemetry::GatewayStatus& status);
std::optional<WallTime> last_request_of(history::Scanner& scanner, const Viewer& viewer);

}  // namespace tokenpace::console
