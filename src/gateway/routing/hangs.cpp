#include "gateway/routing/hangs.h"

#include <algorithm>

#include "gateway/routing/eligibility.h"

namespace tokenpace::routing {
namespace {

constexpr Duration untried_whole_patience = 30s;

// With too few waits for a p95, twice the median stands in.
std::optional<double> slow_wait_ms(const Lease& lease) {
  if (lease.predicted_p95_ms || !lease.predicted_ms) return lease.predicted_p95_ms;
  return 2 * *lease.predicted_ms;
}

// A call that does not stream is silent for as long as its answer takes to write.
Duration writing_time(const RouteRequest& route_request, const Forecaster* streams,
                      const Forecaster* wholes) {
  constexpr double long_answer_tokens = 2'048, usual_ms_per_token = 25, margin = 1.5;
  constexpr double longest_ms = 3'600'000;
  std::optional<double> pace =
      streams != nullptr ? streams->slow_ms_per_output_token() : std::nullopt;
  if (!pace && wholes != nullptr) pace = wholes->slow_ms_per_output_token();
  if (!pace && !route_request.output_cap) return untried_patience;
  return from_ms(std::min(margin * route_request.output_cap.value_or(long_answer_tokens) *
                              pace.value_or(usual_ms_per_token),
                          longest_ms));
}

}  // namespace

bool is_overdue(const Lease& lease, Duration waited) {
  return is_overdue(waited, slow_wait_ms(lease).value_or(0));
}

Unanswered::Request expectation_of(const RouteRequest& route_request, const Lease& lease) {
  Unanswered::Request request{.tenant = route_request.tenant,
                              .sent_at = lease.at,
                              .thinks = route_request.thinking > Duration{},
                              .varies = varies(route_request.kind)};
  const Instant from = lease.at + route_request.thinking;
  if (const auto slow_ms = slow_wait_ms(lease)) {
    // Whole replies vary with their length, so only the tail says that one is overdue.
    request.due_at =
        from + from_ms(route_request.kind == Kind::streamed ? 1.5 * *lease.predicted_ms : *slow_ms);
    request.expect_within(from, *slow_ms);
    return request;
  }
  Duration patience = varies(route_request.kind) ? untried_whole_patience : untried_patience;
  if (const auto limit = first_limit_ms(route_request))
    patience = std::max(from_ms(2 * *limit), shortest_hang);
  request.due_at = request.slow_at = request.late_at = from + patience;
  return request;
}

std::optional<Unanswered::Request> expectation_of_stream(const Ticket& ticket, const Lease& lease) {
  constexpr Duration least = 500ms;
  const RouteRequest& route_request = ticket.route_request;
  if (!ticket.avoids_stalls || route_request.thinking > Duration{}) return std::nullopt;
  const Forecaster* known = forecaster_at(route_request, lease.index);
  if (known != nullptr && known->thinks_unseen()) return std::nullopt;
  const Instant slow_at =
      lease.at +
      (known != nullptr ? std::max(from_ms(2 * known->long_gap_ms()), least) : untried_patience);
  return Unanswered::Request{.tenant = route_request.tenant,
                             .sent_at = lease.at,
                             .due_at = slow_at,
                             .slow_at = slow_at,
                             .late_at = slow_at,
                             .stream = ticket.activity};
}

Duration failover_delay(const RouteRequest& route_request, const Lease& lease) {
  const auto known = [&](Kind kind) {
    return state_of(route_request, lease.index)
        .forecaster(kind, model_at(route_request, lease.index));
  };
  const Forecaster* own = known(route_request.kind);
  Duration delay =
      own != nullptr ? from_ms(hang_multiple * own->wait_ms(lease.features, 0.99)) : 0s;
  delay = std::max(delay, lease.predicted_ms ? shortest_hang : untried_patience);
  if (!is_text(route_request.kind)) return delay;
  const Forecaster* streams = known(Kind::streamed);
  const Forecaster* wholes = known(Kind::whole);
  // How long a model thinks depends on the question, which no forecast sees.
  if ((streams != nullptr && streams->thinks_unseen()) ||
      (wholes != nullptr && wholes->thinks_unseen()))
    delay = std::max(delay, unforeseen_patience);
  return route_request.kind == Kind::whole ? delay + writing_time(route_request, streams, wholes)
                                           : delay;
}

}  // namespace tokenpace::routing
