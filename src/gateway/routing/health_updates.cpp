#include "gateway/routing/health_updates.h"

#include <bit>
#include <utility>

#include "gateway/routing/eligibility.h"
#include "gateway/routing/hangs.h"

namespace tokenpace::routing {
namespace {

using Verdict = Report::Verdict;

std::optional<Failure> failure_in(const Report& report) {
  if (report.verdict == Verdict::timed_out || report.verdict == Verdict::hung) return Failure::hang;
  if (report.verdict != Verdict::failed) return std::nullopt;
  return report.unreachable ? Failure::unreachable : Failure::error;
}

}  // namespace

void notice_hangs(UpstreamState& state, Instant at) {
  for (Unanswered* watched : {&state.unanswered, &state.unfinished}) {
    for (const Unanswered::Request& request : watched->take_hung(at)) {
      state.health.is_late(request.tenant, request.sent_at, at);
      state.stalls = request.stream != nullptr;
    }
  }
}

void watch(const Ticket& ticket, Lease& lease) {
  const RouteRequest& route_request = ticket.route_request;
  UpstreamState& state = state_for(route_request, lease.index);
  const Unanswered::Request expected = expectation_of(route_request, lease);
  state.health.begin_probe(route_request.tenant, lease.probe,
                           expected.late_at - route_request.thinking);
  if (!route_request.typical) return;
  lease.watched_as =
      state.unanswered.add(expected, [&] { return failover_delay(route_request, lease); });
  if (const auto stream = expectation_of_stream(ticket, lease))
    lease.stream_watched_as = state.unfinished.add(*stream, [] { return shortest_stall; });
}

void update_health(const RouteRequest& route_request, const Lease& lease, const Report& report,
                   Instant at) {
  UpstreamState& state = state_for(route_request, lease.index);
  Health& health = state.health;
  if (report.lacks_model) health.deny(route_request.tenant, asked_model(route_request), at);
  if (report.retry_after) {
    health.pause(route_request.tenant, at + *report.retry_after, at);
    if (!health.serves_another(route_request.tenant, at))
      state.cooling_until = std::max(state.cooling_until, at + *report.retry_after);
  }
  if (const auto failure = route_request.typical ? failure_in(report) : std::nullopt) {
    // One that broke off after its first token may itself have ended an ejection.
    health.failed(route_request.tenant, *failure, lease.answered ? at : lease.at, at);
    health.probe_failed(route_request.tenant, lease.probe, *failure, at);
    if (failure == Failure::hang) state.stalls = lease.answered;
  } else if (report.verdict == Verdict::served) {
    if (std::exchange(state.stalls, false)) health.answered(route_request.tenant, at);
    health.succeeded(route_request.tenant);
  } else if (report.verdict == Verdict::outrun) {
    health.probe_failed(route_request.tenant, lease.probe, Failure::hang, at);
  } else if (!lease.answered) {
    health.probe_told_nothing(route_request.tenant, lease.probe, at);
  }
}

PathHealth& path_at(const RouteRequest& route_request, std::size_t index) {
  return state_for(route_request, index).path(route_request.path);
}

void prefer_healthy_paths(RouteRequest& route_request) {
  Mask healthy = 0;
  for (Mask left = route_request.allowed; left != 0; left &= left - 1) {
    const std::size_t index = std::countr_zero(left);
    if (!state_of(route_request, index)
             .health.seen_by(route_request.tenant, route_request.at)
             .ejected &&
        path_at(route_request, index)
            .admits(route_request.tenant, route_request.model, route_request.at))
      healthy |= bit(index);
  }
  if (healthy == 0) healthy = route_request.allowed;
  route_request.preferred = route_request.in_order ? bit(std::countr_zero(healthy)) : healthy;
}

PathHealth::Outcome outcome_on_path(const Report& report) {
  using Outcome = PathHealth::Outcome;
  if (report.lacks_path) return Outcome::missing;
  if (report.unreachable) return Outcome::unreachable;
  if (report.verdict == Verdict::served) return Outcome::answered;
  if (report.verdict == Verdict::hung || report.verdict == Verdict::outrun)
    return Outcome::abandoned;
  return report.verdict != Verdict::blameless || report.retry_after ? Outcome::failed
                                                                    : Outcome::refused;
}

}  // namespace tokenpace::routing
