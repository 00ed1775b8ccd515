#pragma once

// What each attempt tells of its target's health. The dispatcher's lock must be held.

#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

void notice_hangs(UpstreamState& state, Instant at);
void watch(const Ticket& ticket, Lease& lease);  // for a silence that would be a hang
void update_health(const RouteRequest& route_request, const Lease& lease, const Report& report,
                   Instant at);

// For a call to an extra path, whose health is kept apart.
PathHealth& path_at(const RouteRequest& route_request, std::size_t index);
void prefer_healthy_paths(RouteRequest& route_request);
PathHealth::Outcome outcome_on_path(const Report& report);

}  // namespace tokenpace::routing
