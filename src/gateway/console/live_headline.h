#pragma once

// The console's headline, which is about the present.

#include <optional>
#include <span>
#include <vector>

#include "gateway/console/present.h"
#include "gateway/telemetry/incidents.h"
#include "results/render/headline.h"

namespace tokenpace::console {

// What a viewer may see of this replica's own state, and of what the others have told it.
struct Alarms {
  std::vector<telemetry::RouteTrouble> troubles;
  std::vector<telemetry::GatewayStatus::Target> targets;
  std::vector<telemetry::Incident> elsewhere;
  std::vector<std::string> findings;  // of trials that stopped, and of answers that are paused
};

// With no `present`, the store cannot be read.
results::Headline live_headline(const Alarms& alarms, const std::optional<Present>& present,
                                WallTime at);

}  // namespace tokenpace::console
