#pragma once

// The headline of the gateway's page, which is about the present.

#include <optional>
#include <span>

#include "gateway/telemetry/route_health.h"
#include "results/render/headline.h"

namespace tokenpace::telemetry {

// `recent` has the requests that ended within `present_window`. `targets` is empty for a viewer who
// may not see them.
results::Headline live_headline(std::span<const RouteTrouble> troubles,
                                std::span<const GatewayStatus::Target> targets,
                                const results::RunSummary& recent,
                                std::optional<WallTime> last_ended_at, WallTime at);

}  // namespace tokenpace::telemetry
