#pragma once

#include "gateway/routing/ticket.h"

// How long a silence must last to be taken for a hang. The more a step costs, the longer.
namespace tokenpace::routing {

// Whether a client that gave up after this wait had reason to.
bool is_overdue(const Lease& lease, Duration waited);

// When an attempt's answer is expected, and when its absence starts to turn new calls away.
Unanswered::Request expectation_of(const RouteRequest& route_request, const Lease& lease);

// The same for the gaps between a stream's tokens; nothing where a long one would be no surprise.
std::optional<Unanswered::Request> expectation_of_stream(const Ticket& ticket, const Lease& lease);
constexpr Duration shortest_stall = 5s;  // of a stream that tests a target

// Until another target is asked as well. It is never less than `shortest_hang`.
constexpr Duration shortest_hang = 1s;
Duration failover_delay(const RouteRequest& route_request, const Lease& lease);

}  // namespace tokenpace::routing
