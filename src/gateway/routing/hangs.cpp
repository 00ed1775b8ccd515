#include "gateway/routing/hangs.h"

#include <algorithm>

#include "gateway/routing/eligibility.h"

namespace tokenpace::routing {
namespace {

constexpr Duration untried_patience = 5s, untried_whole_patience = 30s, thinker_patience = 1min;

// With too few waits for a p95, twice the median stands in.
std::optional<double> slow_wait_ms(const Lease& grant) {
  if (grant.predicted_p95_ms || !grant.predicted_ms) return grant.predicted_p95_ms;
  return 2 * *grant.predicted_ms;
}

// A call that does not stream is silent for as long as its answer takes to write.
Duration writing_time(const RouteRequest& demand, const Forecaster* streams,
                      const Forecaster* wholes) {
  constexpr double long_answer_tokens = 2'048, usual_ms_per_token = 25, margin = 1.5;
  constexpr double longest_ms = 3'600'000;
  std::optional<double> pace =
      streams != nullptr ? streams->slow_ms_per_output_token() : std::nullopt;
  if (!pace && wholes != nullptr) pace = wholes->slow_ms_per_output_token();
  if (!pace && !demand.output_cap) return untried_patience;
  return from_ms(std::min(
      margin * demand.output_cap.value_or(long_answer_tokens) * pace.value_or(usual_ms_per_token),
      longest_ms));
}

}  // namespace

bool is_overdue(const Lease& grant, Duration waited) {
  constexpr double least_ms = 100;
  return to_ms(waited) > std::max(slow_wait_ms(grant).value_or(0), least_ms);
}

Unanswered::Request expectation_of(const RouteRequest& demand, const Lease& grant) {
  constexpr Duration least = 125ms;
  Unanswered::Request request{.tenant = demand.tenant,
                              .sent_at = grant.at,
                              .thinks = demand.thinking > Duration{},
                              .varies = demand.kind == Kind::whole};
  const Instant from = grant.at + demand.thinking;
  if (const auto slow_ms = slow_wait_ms(grant)) {
    const Duration slow = std::max(from_ms(*slow_ms), least);
    // Whole replies vary with their length, so only the tail says that one is overdue.
    request.due_at =
        from + from_ms(demand.kind == Kind::streamed ? 1.5 * *grant.predicted_ms : *slow_ms);
    request.slow_at = from + slow;
    request.late_at = from + (2 * slow);
    return request;
  }
  Duration patience = demand.kind == Kind::whole ? untried_whole_patience : untried_patience;
  if (const auto limit = first_limit_ms(demand))
    patience = std::max(from_ms(2 * *limit), shortest_hang);
  request.due_at = request.slow_at = request.late_at = from + patience;
  return request;
}

std::optional<Unanswered::Request> expectation_of_stream(const Ticket& ticket, const Lease& grant) {
  constexpr Duration least = 500ms;
  const RouteRequest& demand = ticket.demand;
  if (ticket.activity == nullptr || demand.thinking > Duration{}) return std::nullopt;
  const Forecaster* known = forecaster_at(demand, grant.index);
  if (known != nullptr && known->thinks_unseen()) return std::nullopt;
  const Instant slow_at =
      grant.at +
      (known != nullptr ? std::max(from_ms(2 * known->long_gap_ms()), least) : untried_patience);
  return Unanswered::Request{.tenant = demand.tenant,
                             .sent_at = grant.at,
                             .due_at = slow_at,
                             .slow_at = slow_at,
                             .late_at = slow_at,
                             .stream = ticket.activity};
}

Duration failover_delay(const RouteRequest& demand, const Lease& grant) {
  const auto known = [&](Kind kind) {
    return lane_of(demand, grant.index).forecaster(kind, model_at(demand, grant.index));
  };
  const Forecaster* own = known(demand.kind);
  Duration delay = own != nullptr ? from_ms(4 * own->wait_ms(grant.circumstances, 0.99)) : 0s;
  delay = std::max(delay, grant.predicted_ms ? shortest_hang : untried_patience);
  if (demand.kind == Kind::embedding) return delay;
  const Forecaster* streams = known(Kind::streamed);
  const Forecaster* wholes = known(Kind::whole);
  // How long a model thinks depends on the question, which no forecast sees.
  if ((streams != nullptr && streams->thinks_unseen()) ||
      (wholes != nullptr && wholes->thinks_unseen()))
    delay = std::max(delay, thinker_patience);
  return demand.kind == Kind::whole ? delay + writing_time(demand, streams, wholes) : delay;
}

}  // namespace tokenpace::routing
