#include "gateway/routing/eligibility.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tokenpace::routing {
namespace {

constexpr Duration neglect = 1s;
constexpr std::int64_t fewest_to_foresee = 5;

void for_each(const RouteRequest& demand, Mask among, const auto& visit) {
  for (std::size_t index = 0; index < demand.route->candidates.size(); ++index) {
    if ((among & bit(index)) != 0) visit(index, lane_of(demand, index));
  }
}

bool meets_all(const RouteRequest& demand, const Forecaster& forecaster,
               const Forecaster::Question& question, double success) {
  return std::ranges::all_of(demand.clauses, [&](const Clause& clause) {
    return forecaster.chance(clause, question) * success >= (clause.percentile / 100) - 1e-9;
  });
}

void add_affinity(Option& option, const RouteRequest& demand, Instant at) {
  const Candidate& candidate = demand.route->candidates[option.index];
  const UpstreamState& lane = *candidate.lane;
  option.draw = Random(demand.prefix.front().hash ^ candidate.identity).next() | 1U;
  WaitFeatures cold = circumstances_at(demand, option.index, at);
  option.tokens = demand.tokens;
  option.held_tokens = std::exchange(cold.cached_tokens, 0);
  option.uses = lane.prefixes.longest(demand.prefix, at).uses;
  option.load = lane.placed;
  option.awaiting = lane.awaiting;
  cold.tokens = demand.tokens;
  if (const Forecaster* forecaster = forecaster_at(demand, option.index))
    option.cold_wait_ms =
        forecaster->wait_ms(cold, 0.5) + lane.unanswered.overdue_ms(demand.tenant, at);
}

}  // namespace

const UpstreamState& lane_of(const RouteRequest& demand, std::size_t index) {
  return *demand.route->candidates[index].lane;
}

std::uint64_t model_to_teach(const RouteRequest& demand, std::size_t index) {
  return demand.route->candidates[index].model.value_or(demand.model) +
         static_cast<std::uint64_t>(demand.thinking.count());
}

std::uint64_t model_at(const RouteRequest& demand, std::size_t index) {
  if (demand.thinking > Duration{}) {
    const std::uint64_t own = model_to_teach(demand, index);
    const Forecaster* found = lane_of(demand, index).forecaster(demand.kind, own);
    if (found != nullptr && found->seen() >= Forecaster::fewest_to_trust) return own;
  }
  return demand.route->candidates[index].model.value_or(demand.model);
}

std::uint64_t asked_model(const RouteRequest& demand) {
  return demand.kind == Kind::embedding ? ~demand.model : demand.model;
}

double held_tokens(const RouteRequest& demand, std::size_t index, Instant at) {
  constexpr double least_kept = 0.3;
  const PrefixIndex& prefixes = lane_of(demand, index).prefixes;
  const PrefixIndex::Match match = prefixes.longest(demand.prefix, at);
  return prefixes.kept_share(match.age) < least_kept ? 0 : std::min(match.tokens, demand.tokens);
}

WaitFeatures circumstances_at(const RouteRequest& demand, std::size_t index, Instant at) {
  const UpstreamState& lane = lane_of(demand, index);
  const bool cold =
      lane.in_flight == 0 && lane.used_at && at - *lane.used_at > UpstreamState::cold_after;
  const double held = held_tokens(demand, index, at);
  return {.tokens = demand.tokens - held,
          .prefilling_tokens = lane.prefilling_tokens,
          .in_flight = static_cast<double>(lane.in_flight),
          .cold = cold ? 1.0 : 0.0,
          .output_cap = demand.kind == Kind::whole ? demand.output_cap.value_or(0) : 0,
          .cached_tokens = held};
}

const Forecaster* forecaster_at(const RouteRequest& demand, std::size_t index) {
  const Forecaster* found = lane_of(demand, index).forecaster(demand.kind, model_at(demand, index));
  return found != nullptr && found->seen() >= Forecaster::fewest_to_trust ? found : nullptr;
}

Mask usable(const Ticket& ticket, Instant at) {
  Mask all = 0;
  Mask healthy = 0;
  Mask suspect = 0;
  Mask to_probe = 0;
  Mask paused = 0;
  for_each(ticket.demand, ticket.demand.allowed & ~ticket.tried,
           [&](std::size_t index, const UpstreamState& lane) {
             all |= bit(index);
             const Health::View health = lane.health.seen_by(ticket.demand.tenant, at);
             if (at < health.paused_until) paused |= bit(index);
             if (lane.health.lacks(ticket.demand.tenant, asked_model(ticket.demand), at)) return;
             if (!health.ejected) healthy |= bit(index);
             if (lane.unanswered.turns_away(ticket.demand.tenant, at) ||
                 lane.unfinished.turns_away(ticket.demand.tenant, at))
               suspect |= bit(index);
             if (health.probe != Probe::none && ticket.tried == 0) to_probe |= bit(index);
           });
  if ((healthy & ~suspect) != 0) healthy &= ~suspect;
  const Mask found = healthy == 0 ? all : healthy | to_probe;
  const Mask preferred = found & ticket.demand.preferred & ~paused;
  return preferred != 0 ? preferred : found;
}

Mask with_room(const RouteRequest& demand, Mask among, Instant at) {
  Mask found = 0;
  for_each(demand, among, [&](std::size_t index, const UpstreamState& lane) {
    if (at >= lane.health.seen_by(demand.tenant, at).paused_until &&
        lane.has_room(demand.priority, demand.tokens, at))
      found |= bit(index);
  });
  return found;
}

void list_options(const RouteRequest& demand, Mask among, Instant at,
                  std::vector<Option>& options) {
  options.clear();
  for_each(demand, among, [&](std::size_t index, const UpstreamState& lane) {
    const Health::View health = lane.health.seen_by(demand.tenant, at);
    const bool neglected = !lane.used_at || at - *lane.used_at > neglect;
    // A request that will never be answered must not keep a target from being tried for ever.
    const bool quiet = (demand.kind == Kind::streamed ? lane.awaiting : lane.in_flight) == 0 ||
                       (neglected && !lane.unanswered.expects_any(at));
    Option& option = options.emplace_back(Option{.index = index,
                                                 .quality = demand.route->candidates[index].quality,
                                                 .likely = demand.clauses.empty(),
                                                 .in_flight = lane.in_flight,
                                                 .quiet = quiet,
                                                 .neglected = neglected,
                                                 .wants_probe = health.probe != Probe::none});
    const Forecaster* forecaster = forecaster_at(demand, index);
    if (demand.route->affinity && !demand.prefix.empty()) add_affinity(option, demand, at);
    if (forecaster == nullptr) return;
    const double overdue_ms = lane.unanswered.overdue_ms(demand.tenant, at);
    Forecaster::Question question{.circumstances = circumstances_at(demand, index, at),
                                  .waited_ms = to_ms(at - demand.at) + overdue_ms,
                                  .output_cap = demand.output_cap};
    option.known = true;
    option.wait_ms = forecaster->wait_ms(question.circumstances, 0.5) + overdue_ms;
    option.likely = meets_all(demand, *forecaster, question, 1 - health.failure_share);
    question.lately = true;
    option.promising = !option.likely && meets_all(demand, *forecaster, question, 1);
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

// Finding out may cost a third of the misses that the budget allows.
double curiosity_of(const RouteRequest& demand) {
  double allowed = 0.05;
  for (const Clause& clause : demand.clauses)
    allowed = std::min(allowed, clause.allowed_miss_rate());
  return allowed / 3;
}

double soonest_ms(const RouteRequest& demand, Mask among, double share, Instant at) {
  std::optional<double> soonest;
  for_each(demand, among, [&](std::size_t index, const UpstreamState& /*lane*/) {
    if (const Forecaster* forecaster = forecaster_at(demand, index)) {
      const double ms = forecaster->wait_ms(circumstances_at(demand, index, at), share);
      soonest = std::min(soonest.value_or(ms), ms);
    }
  });
  return soonest.value_or(0);
}

std::optional<double> queue_wait_ms(const RouteRequest& demand, Mask among, std::int64_t ahead,
                                    Instant at) {
  double freed_per_ms = 0;
  bool known = true;
  for_each(demand, among, [&](std::size_t /*index*/, const UpstreamState& lane) {
    known = known && lane.served >= fewest_to_foresee && lane.limits.max_concurrency;
    if (known)
      freed_per_ms +=
          static_cast<double>(lane.slots_for(demand.priority, at)) / std::max(lane.hold_ms, 1e-3);
  });
  if (!known || freed_per_ms == 0) return std::nullopt;
  return (static_cast<double>(ahead) + 0.5) / freed_per_ms;
}

// Streams tell the wait from the pace, so what they have shown serves a whole reply too.
std::optional<OutputRoom> output_room(const RouteRequest& demand, const Lease& grant) {
  std::optional<OutputRoom> room;
  for (const Clause& clause : demand.clauses) {
    if (clause.metric != Metric::total) continue;
    const double share = clause.percentile / 100;
    for (const Kind kind : {Kind::streamed, Kind::whole}) {
      const Forecaster* known =
          lane_of(demand, grant.index).forecaster(kind, model_at(demand, grant.index));
      if (known == nullptr || known->seen() < Forecaster::fewest_to_trust) continue;
      const auto tokens = known->tokens_within(clause.limit - to_ms(grant.at - demand.at), share,
                                               grant.circumstances);
      if (!tokens) continue;
      if (!room || *tokens < room->tokens)
        room = {*tokens, known->reasons(), known->usual_tokens(share) > *tokens};
      break;
    }
  }
  return room;
}

std::optional<Duration> hedge_delay(const RouteRequest& demand, const Lease& grant, Mask backups) {
  const std::optional<double> spend = demand.route->hedge_spend;
  if (!(spend > 0) || !demand.may_hedge || demand.priority == Priority::batch || backups == 0)
    return std::nullopt;
  std::optional<double> left = first_limit_ms(demand);
  if (left) *left -= to_ms(grant.at - demand.at);
  const Forecaster* forecaster = forecaster_at(demand, grant.index);
  if (forecaster == nullptr) return left ? std::optional(from_ms(*left / 2)) : std::nullopt;

  const auto wait_ms = [&](double share) {
    return forecaster->wait_ms(grant.circumstances, share);
  };
  // The largest of a few waits is no p95.
  double ms = grant.predicted_p95_ms.value_or(1.5 * wait_ms(0.95));
  if (left) ms = std::min(ms, *left - soonest_ms(demand, backups, 0.9, grant.at));
  // Copies that could not be paid for would leave nothing for the real stalls.
  ms = std::max(ms, wait_ms(std::max(1 - (0.7 * *spend), 0.5)));
  // Where stalls are so common that the p95 is one, it is no reason to sit through them.
  return from_ms(std::min(ms, 3 * wait_ms(0.75)));
}

}  // namespace tokenpace::routing
