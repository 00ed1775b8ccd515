#pragma once

// How long a silence must last to count as a hang. The costlier the reaction, the longer the wait.

#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

bool is_overdue(const Lease& lease, Duration waited);

// When an attempt's answer is expected, and when its absence starts to turn new calls away.
Unanswered::Request expectation_of(const RouteRequest& route_request, const Lease& lease);

// The same for the gaps between a stream's tokens; nothing where a long one would be no surprise.
std::optional<Unanswered::Request> expectation_of_stream(const Ticket& ticket, const Lease& lease);
constexpr Duration shortest_stall = 5s;  // of a stream that tests a target

// The time until another target is asked as well. It is never less than `shortest_hang`.
constexpr Duration shortest_hang = 1s;
Duration failover_delay(const RouteRequest& route_request, const Lease& lease);

}  // namespace tokenpace::routing
