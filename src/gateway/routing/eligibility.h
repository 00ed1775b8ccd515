#pragma once

#include <optional>
#include <vector>

#include "gateway/routing/choice.h"
#include "gateway/routing/ticket.h"

// How a request stands with its route's targets, at one moment. Nothing here changes anything.
namespace tokenpace::routing {

const UpstreamState& state_of(const RouteRequest& route_request, std::size_t index);
// Calls that ask for thinking teach a forecast of their own, and go by it once it can be trusted.
std::uint64_t model_to_teach(const RouteRequest& route_request, std::size_t index);
std::uint64_t model_at(const RouteRequest& route_request, std::size_t index);
std::uint64_t asked_model(
    const RouteRequest& route_request);  // with the kind of call that it is asked for
WaitFeatures features_at(const RouteRequest& route_request, std::size_t index, Instant at);
double held_tokens(const RouteRequest& route_request, std::size_t index,
                   Instant at);  // in its cache, it is thought
// Null until it can be trusted.
const Forecaster* forecaster_at(const RouteRequest& route_request, std::size_t index);

// Those that it may use and has not tried, less the ejected, the suspected and those that lack its
// model, unless that leaves none; and of those, any that it prefers.
Mask usable(const Ticket& ticket, Instant at);
Mask with_room(const RouteRequest& route_request, Mask among, Instant at);
void list_options(const RouteRequest& route_request, Mask among, Instant at,
                  std::vector<Option>& options);

// The soonest limit that its budget puts on any wait.
std::optional<double> first_limit_ms(std::span<const Clause> clauses);
inline std::optional<double> first_limit_ms(const RouteRequest& route_request) {
  return first_limit_ms(route_request.clauses);
}
double curiosity_of(const RouteRequest& route_request);
double soonest_ms(const RouteRequest& route_request, Mask among, double share,
                  Instant at);  // 0 where unknown

// How long until a slot comes for one that has `ahead` before it; nothing where that is unknown.
std::optional<double> queue_wait_ms(const RouteRequest& route_request, Mask among,
                                    std::int64_t ahead, Instant at);

std::optional<OutputRoom> output_room(const RouteRequest& route_request, const Lease& lease);

std::optional<Duration> hedge_delay(const RouteRequest& route_request, const Lease& lease,
                                    Mask backups);

}  // namespace tokenpace::routing
