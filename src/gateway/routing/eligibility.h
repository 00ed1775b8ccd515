#pragma once

// Read-only queries about a request and its route's targets: which can take it, and how soon.

#include <optional>
#include <vector>

#include "gateway/routing/choice.h"
#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

const UpstreamState& state_of(const RouteRequest& route_request, std::size_t index);
// Calls that ask for thinking train a forecast of their own, and use it once it can be trusted.
std::uint64_t model_to_teach(const RouteRequest& route_request, std::size_t index);
inline UpstreamState& state_for(const RouteRequest& route_request, std::size_t index) {
  return *route_request.route->candidates[index].state;
}
std::uint64_t model_at(const RouteRequest& route_request, std::size_t index);
// The requested model, hashed with the kind of call.
std::uint64_t asked_model(const RouteRequest& route_request);
WaitFeatures features_at(const RouteRequest& route_request, std::size_t index, Instant at);
// How many of the prompt's tokens the target is thought to have cached.
double held_tokens(const RouteRequest& route_request, std::size_t index, Instant at);
// Null until it can be trusted.
const Forecaster* forecaster_at(const RouteRequest& route_request, std::size_t index);

// The targets that it may use and has not tried, less the ejected, the suspected and those that
// lack its model, unless that leaves none; and of those, any that it prefers.
Mask usable(const Ticket& ticket, Instant at);
Mask with_room(const RouteRequest& route_request, Mask among, Instant at);
void list_options(const RouteRequest& route_request, Mask among, Instant at,
                  std::vector<Option>& options);

// The soonest limit that its budget puts on any wait.
std::optional<double> first_limit_ms(std::span<const Clause> clauses);
inline std::optional<double> first_limit_ms(const RouteRequest& route_request) {
  return first_limit_ms(route_request.clauses);
}
double exploration_share(const RouteRequest& route_request);
// 0 where unknown.
double soonest_ms(const RouteRequest& route_request, Mask among, double share, Instant at);

// The wait for a slot with `ahead` requests in front; nothing where that is unknown.
std::optional<double> queue_wait_ms(const RouteRequest& route_request, Mask among,
                                    std::int64_t ahead, Instant at);

std::optional<OutputRoom> output_room(const RouteRequest& route_request, const Lease& lease);

std::optional<Duration> hedge_delay(const RouteRequest& route_request, const Lease& lease,
                                    Mask backups);

}  // namespace tokenpace::routing
