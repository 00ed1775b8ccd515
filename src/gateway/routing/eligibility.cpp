#include "gateway/routing/eligibility.h"

#include <algorithm>
#include <utility>

namespace tokenpace::routing {
namespace {

constexpr Duration neglect = 1s;
constexpr std::int64_t fewest_to_foresee = 5;

void for_each(const RouteRequest& route_request, Mask among, const auto& visit) {
  for (std::size_t index = 0; index < route_request.route->candidates.size(); ++index) {
    if ((among & bit(index)) != 0) visit(index, state_of(route_request, index));
  }
}

bool meets_all(const RouteRequest& route_request, const Forecaster& forecaster,
               const Forecaster::Question& question, double success) {
  return std::ranges::all_of(route_request.clauses, [&](const Clause& clause) {
    return forecaster.chance(clause, question) * success >= (clause.percentile / 100) - 1e-9;
  });
}

void add_affinity(Option& option, const RouteRequest& route_request, Instant at) {
  const Candidate& candidate = route_request.route->candidates[option.index];
  const UpstreamState& state = *candidate.state;
  option.draw = Random(route_request.prefix.front().hash ^ candidate.identity).next() | 1U;
  WaitFeatures cold = features_at(route_request, option.index, at);
  option.tokens = route_request.tokens;
  option.held_tokens = std::exchange(cold.cached_tokens, 0);
  option.uses = state.prefixes.longest(route_request.prefix, at).uses;
  option.load = state.placed;
  option.awaiting = state.awaiting;
  cold.tokens = route_request.tokens;
  if (const Forecaster* forecaster = forecaster_at(route_request, option.index))
    option.cold_wait_ms =
        forecaster->wait_ms(cold, 0.5) + state.unanswered.overdue_ms(route_request.tenant, at);
}

}  // namespace

const UpstreamState& state_of(const RouteRequest& route_request, std::size_t index) {
  return *route_request.route->candidates[index].state;
}

std::uint64_t model_to_teach(const RouteRequest& route_request, std::size_t index) {
  return route_request.route->candidates[index].model.value_or(route_request.model) +
         static_cast<std::uint64_t>(route_request.thinking.count());
}

std::uint64_t model_at(const RouteRequest& route_request, std::size_t index) {
  if (route_request.thinking > Duration{}) {
    const std::uint64_t own = model_to_teach(route_request, index);
    if (state_of(route_request, index).trusted(route_request.kind, own) != nullptr) return own;
  }
  return route_request.route->candidates[index].model.value_or(route_request.model);
}

std::uint64_t asked_model(const RouteRequest& route_request) {
  return route_request.model +
         (is_text(route_request.kind) ? 0 : static_cast<std::uint64_t>(route_request.kind));
}

double held_tokens(const RouteRequest& route_request, std::size_t index, Instant at) {
  constexpr double least_kept = 0.3;
  const PrefixIndex& prefixes = state_of(route_request, index).prefixes;
  const PrefixIndex::Match match = prefixes.longest(route_request.prefix, at);
  return prefixes.kept_share(match.age) < least_kept ? 0
                                                     : std::min(match.tokens, route_request.tokens);
}

WaitFeatures features_at(const RouteRequest& route_request, std::size_t index, Instant at) {
  const UpstreamState& state = state_of(route_request, index);
  const bool cold =
      state.in_flight == 0 && state.used_at && at - *state.used_at > UpstreamState::cold_after;
  const double held = held_tokens(route_request, index, at);
  return {
      .tokens = route_request.tokens - held,
      .prefilling_tokens = state.prefilling_tokens,
      .in_flight = static_cast<double>(state.in_flight),
      .cold = cold ? 1.0 : 0.0,
      .output_cap = route_request.kind == Kind::whole ? route_request.output_cap.value_or(0) : 0,
      .cached_tokens = held};
}

const Forecaster* forecaster_at(const RouteRequest& route_request, std::size_t index) {
  return state_of(route_request, index).trusted(route_request.kind, model_at(route_request, index));
}

Mask usable(const Ticket& ticket, Instant at) {
  Mask all = 0;
  Mask healthy = 0;
  Mask suspect = 0;
  Mask to_probe = 0;
  Mask paused = 0;
  for_each(
      ticket.route_request, ticket.route_request.allowed & ~ticket.tried,
      [&](std::size_t index, const UpstreamState& state) {
        all |= bit(index);
        const Health::View health = state.health.seen_by(ticket.route_request.tenant, at);
        if (at < health.paused_until) paused |= bit(index);
        if (state.health.lacks(ticket.route_request.tenant, asked_model(ticket.route_request), at))
          return;
        if (!health.ejected) healthy |= bit(index);
        if (state.unanswered.turns_away(ticket.route_request.tenant, at) ||
            state.unfinished.turns_away(ticket.route_request.tenant, at))
          suspect |= bit(index);
        if (health.probe != Probe::none && ticket.tried == 0 && ticket.route_request.path == 0)
          to_probe |= bit(index);
      });
  if ((healthy & ~suspect) != 0) healthy &= ~suspect;
  const Mask found = healthy == 0 ? all : healthy | to_probe;
  const Mask preferred = found & ticket.route_request.preferred & ~paused;
  return preferred != 0 ? preferred : found;
}

Mask with_room(const RouteRequest& route_request, Mask among, Instant at) {
  Mask found = 0;
  for_each(route_request, among, [&](std::size_t index, const UpstreamState& state) {
    if (at >= state.health.seen_by(route_request.tenant, at).paused_until &&
        state.has_room(route_request.priority, route_request.tokens, at))
      found |= bit(index);
  });
  return found;
}

void list_options(const RouteRequest& route_request, Mask among, Instant at,
                  std::vector<Option>& options) {
  options.clear();
  for_each(route_request, among, [&](std::size_t index, const UpstreamState& state) {
    const Health::View health = state.health.seen_by(route_request.tenant, at);
    const bool neglected = !state.used_at || at - *state.used_at > neglect;
    // A request that will never be answered must not keep a target from being tried for ever.
    const bool quiet =
        (route_request.kind == Kind::streamed ? state.awaiting : state.in_flight) == 0 ||
        (neglected && !state.unanswered.expects_any(at));
    Option& option =
        options.emplace_back(Option{.index = index,
                                    .quality = route_request.route->candidates[index].quality,
                                    .likely = route_request.clauses.empty(),
                                    .in_flight = state.in_flight,
                                    .quiet = quiet,
                                    .neglected = neglected,
                                    .wants_probe = health.probe != Probe::none});
    const Forecaster* forecaster = forecaster_at(route_request, index);
    if (route_request.route->affinity && !route_request.prefix.empty())
      add_affinity(option, route_request, at);
    if (forecaster == nullptr) return;
    const double overdue_ms = state.unanswered.overdue_ms(route_request.tenant, at);
    Forecaster::Question question{.features = features_at(route_request, index, at),
                                  .waited_ms = to_ms(at - route_request.at) + overdue_ms,
                                  .output_cap = route_request.output_cap};
    option.known = true;
    option.wait_ms = forecaster->wait_ms(question.features, 0.5) + overdue_ms;
    option.idle_wait_ms = forecaster->idle_wait_ms(question.features) + overdue_ms;
    option.may_be_full = !forecaster->has_room_at(question.features.in_flight);
    option.model = route_request.route->candidates[index].model;
    option.likely = meets_all(route_request, *forecaster, question, 1 - health.failure_share);
    question.lately = true;
    option.promising = !option.likely && meets_all(route_request, *forecaster, question, 1);
  });
}

std::optional<double> first_limit_ms(std::span<const Clause> clauses) {
  std::optional<double> soonest;
  for (const Clause& clause : clauses) {
    if (clause.metric == Metric::ttft || clause.metric == Metric::ttfo ||
        clause.metric == Metric::total)
      soonest = std::min(soonest.value_or(clause.limit), clause.limit);
  }
  return soonest;
}

// Exploration may cost a third of the misses that the budget allows.
double exploration_share(const RouteRequest& route_request) {
  double allowed = 0.05;
  for (const Clause& clause : route_request.clauses)
    allowed = std::min(allowed, clause.allowed_miss_rate());
  return allowed / 3;
}

double soonest_ms(const RouteRequest& route_request, Mask among, double share, Instant at) {
  std::optional<double> soonest;
  for_each(route_request, among, [&](std::size_t index, const UpstreamState& /*state*/) {
    if (const Forecaster* forecaster = forecaster_at(route_request, index)) {
      const double ms = forecaster->wait_ms(features_at(route_request, index, at), share);
      soonest = std::min(soonest.value_or(ms), ms);
    }
  });
  return soonest.value_or(0);
}

std::optional<double> queue_wait_ms(const RouteRequest& route_request, Mask among,
                                    std::int64_t ahead, Instant at) {
  double freed_per_ms = 0;
  bool known = true;
  for_each(route_request, among, [&](std::size_t /*index*/, const UpstreamState& state) {
    known = known && state.served >= fewest_to_foresee && state.limits.max_concurrency;
    if (known)
      freed_per_ms += static_cast<double>(state.slots_for(route_request.priority, at)) /
                      std::max(state.hold_ms, 1e-3);
  });
  if (!known || freed_per_ms == 0) return std::nullopt;
  return (static_cast<double>(ahead) + 0.5) / freed_per_ms;
}

// Streams separate the first token's wait from the token rate, so their forecast serves a whole
// reply too.
std::optional<OutputRoom> output_room(const RouteRequest& route_request, const Lease& lease) {
  std::optional<OutputRoom> room;
  for (const Clause& clause : route_request.clauses) {
    if (clause.metric != Metric::total) continue;
    const double share = clause.percentile / 100;
    for (const Kind kind : {Kind::streamed, Kind::whole}) {
      const Forecaster* known =
          state_of(route_request, lease.index).trusted(kind, model_at(route_request, lease.index));
      if (known == nullptr) continue;
      const auto tokens = known->tokens_within(clause.limit - to_ms(lease.at - route_request.at),
                                               share, lease.features);
      if (!tokens) continue;
      if (!room || *tokens < room->tokens)
        room = {*tokens, known->reasons(), known->usual_tokens(share) > *tokens};
      break;
    }
  }
  return room;
}

std::optional<Duration> hedge_delay(const RouteRequest& route_request, const Lease& lease,
                                    Mask backups) {
  const std::optional<double> spend = route_request.route->hedge_spend;
  if (!(spend > 0) || !route_request.may_hedge || route_request.priority == Priority::batch ||
      backups == 0)
    return std::nullopt;
  std::optional<double> left = first_limit_ms(route_request);
  if (left) *left -= to_ms(lease.at - route_request.at);
  const Forecaster* forecaster = forecaster_at(route_request, lease.index);
  if (forecaster == nullptr) return left ? std::optional(from_ms(*left / 2)) : std::nullopt;

  const auto wait_ms = [&](double share) { return forecaster->wait_ms(lease.features, share); };
  // The largest of a few waits is no p95.
  double ms = lease.predicted_p95_ms.value_or(1.5 * wait_ms(0.95));
  if (left) ms = std::min(ms, *left - soonest_ms(route_request, backups, 0.9, lease.at));
  // Hedging sooner than the budget can pay for would leave nothing for the real stalls.
  ms = std::max(ms, wait_ms(std::max(1 - (0.7 * *spend), 0.5)));
  // Where stalls are so common that the p95 is itself a stall, hedge sooner.
  return from_ms(std::min(ms, 3 * wait_ms(0.75)));
}

}  // namespace tokenpace::routing
