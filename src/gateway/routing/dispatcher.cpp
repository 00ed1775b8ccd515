#include "gateway/routing/dispatcher.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "gateway/routing/eligibility.h"
#include "gateway/routing/hangs.h"

namespace tokenpace::routing {
namespace {

using Why = Refusal::Why;
using Verdict = Report::Verdict;

bool has_limits(const RouteRequest& demand) {
  return demand.limits.max_concurrency || demand.limits.rpm || demand.limits.tpm;
}

UpstreamState& lane_for(const RouteRequest& demand, std::size_t index) {
  return *demand.route->candidates[index].lane;
}

double input_cost(const RouteRequest& demand, std::size_t index) {
  return demand.tokens * demand.route->candidates[index].input_price;
}

// At dispatch, so that a request on its heels follows it.
void place_prefix(const RouteRequest& demand, Lease& grant) {
  double others = 0;
  double held = 0;
  for (std::size_t i = 0; i < demand.route->candidates.size(); ++i) {
    if (((demand.preferred != 0 ? demand.preferred : demand.allowed) & bit(i)) == 0) continue;
    ++others;
    held += held_tokens(demand, i, grant.at);
  }
  if (demand.route->affinity)
    grant.gained_tokens =
        std::max(std::floor(grant.circumstances.cached_tokens - (held / others)), 0.0);
  grant.match = lane_for(demand, grant.index).prefixes.longest(demand.prefix, grant.at);
  demand.route->place(grant.index, demand.prefix, grant.at);
}

void settle_prefix(const RouteRequest& demand, const Lease& grant, const Report& report) {
  PrefixIndex& prefixes = lane_for(demand, grant.index).prefixes;
  if (!grant.answered) prefixes.take_back(demand.prefix);
  // A share of a small match says little: bytes and tokens are not in proportion.
  const double expected = grant.match.tokens / demand.prefix.back().tokens;
  if (report.cached_share && expected > 0.25)
    prefixes.correct(grant.match.age, *report.cached_share / expected);
}

void stop_awaiting(const RouteRequest& demand, const Lease& grant, UpstreamState& lane) {
  if (demand.kind != Kind::streamed) return;
  lane.prefilling_tokens =
      --lane.awaiting == 0 ? 0 : std::max(lane.prefilling_tokens - grant.circumstances.tokens, 0.0);
}

void answer(Ticket& ticket, const Decision& decision) {
  ticket.answer = decision;
  ticket.wake();
}

// Until the first of them takes requests again; nothing unless all have asked for a pause.
std::optional<Duration> cooling(const RouteRequest& demand, Mask among, Instant at) {
  Instant soonest = Instant::max();
  for (; among != 0; among &= among - 1)
    soonest = std::min(
        soonest,
        lane_of(demand, std::countr_zero(among)).health.seen_by(demand.tenant, at).paused_until);
  return soonest > at ? std::optional(soonest - at) : std::nullopt;
}

void notice_hangs(UpstreamState& lane, Instant at) {
  for (Unanswered* watched : {&lane.unanswered, &lane.unfinished}) {
    for (const Unanswered::Request& request : watched->take_hung(at)) {
      lane.health.is_late(request.tenant, request.sent_at, at);
      lane.stalls = request.stream != nullptr;
    }
  }
}

void watch(const Ticket& ticket, Lease& grant) {
  const RouteRequest& demand = ticket.demand;
  UpstreamState& lane = lane_for(demand, grant.index);
  const Unanswered::Request expected = expectation_of(demand, grant);
  lane.health.begin_probe(demand.tenant, grant.probe, expected.late_at - demand.thinking);
  if (!demand.typical) return;
  grant.watched_as = lane.unanswered.add(expected, [&] { return failover_delay(demand, grant); });
  if (const auto stream = expectation_of_stream(ticket, grant))
    grant.stream_watched_as = lane.unfinished.add(*stream, [] { return shortest_stall; });
}

std::optional<Failure> failure_in(const Report& report) {
  if (report.verdict == Verdict::timed_out || report.verdict == Verdict::hung) return Failure::hang;
  if (report.verdict != Verdict::failed) return std::nullopt;
  return report.unreachable ? Failure::unreachable : Failure::error;
}

void update_health(const RouteRequest& demand, const Lease& grant, const Report& report,
                   Instant at) {
  UpstreamState& lane = lane_for(demand, grant.index);
  Health& health = lane.health;
  if (report.lacks_model) health.deny(demand.tenant, asked_model(demand), at);
  if (report.retry_after) {
    health.pause(demand.tenant, at + *report.retry_after, at);
    if (!health.serves_another(demand.tenant, at))
      lane.cooling_until = std::max(lane.cooling_until, at + *report.retry_after);
  }
  if (const auto failure = demand.typical ? failure_in(report) : std::nullopt) {
    // One that broke off after its first token may itself have ended an ejection.
    health.failed(demand.tenant, *failure, grant.answered ? at : grant.at, at);
    health.probe_failed(demand.tenant, grant.probe, *failure, at);
    if (failure == Failure::hang) lane.stalls = grant.answered;
  } else if (report.verdict == Verdict::served) {
    if (std::exchange(lane.stalls, false)) health.answered(demand.tenant, at);
    health.succeeded(demand.tenant);
  } else if (report.verdict == Verdict::outrun) {
    health.probe_failed(demand.tenant, grant.probe, Failure::hang, at);
  } else if (!grant.answered) {
    health.probe_told_nothing(demand.tenant, grant.probe, at);
  }
}

}  // namespace

void Dispatcher::charge_tenant(const RouteRequest& demand, Use use, Instant at) {
  charge(tenants_[demand.tenant].quota, demand.limits, use, {&StateDelta::tenants, demand.tenant},
         at);
}

void Dispatcher::charge_target(const RouteRequest& demand, std::size_t index, Use use, Instant at) {
  const Candidate& target = demand.route->candidates[index];
  charge(target.lane->quota, target.lane->limits, use, {&StateDelta::targets, target.identity}, at);
}

void Dispatcher::earn(const RouteRequest& demand, std::size_t index) {
  demand.route->funds->retries.earn(demand.tenant);
  if (!demand.route->hedge_spend) return;
  const double cost = input_cost(demand, index);
  add_to_hedging(demand, cost * *demand.route->hedge_spend, cost);
}

std::optional<Refusal> Dispatcher::refusal_for(const RouteRequest& demand) {
  const Tenant& tenant = tenants_[demand.tenant];
  if (demand.limits.max_concurrency && tenant.open >= *demand.limits.max_concurrency)
    return Refusal{Why::tenant_concurrency};
  if (const Duration wait = tenant.quota.wait_for(demand.tokens, demand.limits, demand.at);
      wait > Duration{})
    return Refusal{Why::tenant_rate, wait};
  return std::nullopt;
}

void Dispatcher::let_in(Ticket& ticket) {
  const RouteRequest& demand = ticket.demand;
  charge_tenant(demand, {1, demand.tokens}, demand.at);
  ++tenants_[demand.tenant].open;
  ticket.admitted = true;
  ticket.charged_tokens = demand.tokens;
}

std::optional<Refusal> Dispatcher::enter(Ticket& ticket) {
  if (!has_limits(ticket.demand) || ticket.admitted) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const std::optional<Refusal> refusal = refusal_for(ticket.demand);
  if (!refusal) let_in(ticket);
  return refusal;
}

bool Dispatcher::enter_if_sure(Ticket& ticket) {
  const RouteRequest& demand = ticket.demand;
  if (!has_limits(demand) || ticket.admitted) return true;
  const std::scoped_lock lock(mutex_);
  if (refusal_for(demand)) return true;
  if (tenants_[demand.tenant].quota.is_in_doubt(demand.tokens, demand.limits)) return false;
  let_in(ticket);
  return true;
}

Decision Dispatcher::admit(Ticket& ticket) {
  if (const auto refusal = enter(ticket)) return *refusal;
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  for (const Candidate& candidate : demand.route->candidates) {
    UpstreamState& lane = *candidate.lane;
    if (demand.priority == Priority::interactive) lane.interactive_at = demand.at;
    notice_hangs(lane, demand.at);
    lane.health.count_call(demand.tenant);
  }
  return place(ticket, demand.at);
}

Decision Dispatcher::retry(Ticket& ticket, bool free, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  if (usable(ticket, at) == 0 || (!free && !demand.route->funds->retries.take(demand.tenant)))
    return Refusal{Why::exhausted};
  return place(ticket, at);
}

Decision Dispatcher::place(Ticket& ticket, Instant at) {
  pump(at);
  const Mask choices = usable(ticket, at);
  if (choices == 0) return Refusal{Why::exhausted};
  const Mask free = with_room(ticket.demand, choices, at);
  if (free != 0) return occupy(ticket, pick(ticket, free, ticket.tried == 0, at), at);
  if (const auto pause = cooling(ticket.demand, choices, at)) return Refusal{Why::cooling, *pause};
  return enqueue(ticket, choices, at);
}

Decision Dispatcher::enqueue(Ticket& ticket, Mask choices, Instant at) {
  const RouteRequest& demand = ticket.demand;
  const std::optional<double> limit = first_limit_ms(demand);
  if (limit) {
    // Where even an idle target would miss, the queue is not what makes it late.
    const double service_ms = soonest_ms(demand, choices, 0.5, at);
    ticket.deadline = demand.at + from_ms(service_ms < *limit ? *limit - service_ms : *limit);
  }
  const Duration wait =
      from_ms(queue_wait_ms(demand, choices, queue_.ahead_of(ticket), at).value_or(0));
  const Duration retry_after = std::max<Duration>(wait, 1s);
  if (limit && at + wait > ticket.deadline) return Refusal{Why::too_late, retry_after};
  const auto& queued = demand.route->funds->queued;
  if (std::reduce(queued.begin(), queued.end()) >= demand.route->max_queue) {
    Ticket* weaker = queue_.weaker_than(ticket);
    if (weaker == nullptr) return Refusal{Why::queue_full, retry_after};
    queue_.remove(*weaker);
    answer(*weaker, Refusal{Why::queue_full, retry_after});
  }
  queue_.add(ticket);
  return Queued{};
}

std::size_t Dispatcher::pick(const Ticket& ticket, Mask among, bool adventurous, Instant at) {
  if (std::has_single_bit(among)) return std::countr_zero(among);
  list_options(ticket.demand, among, at, options_);
  return (adventurous ? choose(options_, curiosity_of(ticket.demand), random_)
                      : best_of(options_, random_))
      .index;
}

Lease Dispatcher::occupy(Ticket& ticket, std::size_t index, Instant at) {
  const RouteRequest& demand = ticket.demand;
  UpstreamState& lane = lane_for(demand, index);
  Lease grant{.index = index,
              .at = at,
              .circumstances = circumstances_at(demand, index, at),
              .probe = lane.health.seen_by(demand.tenant, at).probe};
  if (const Forecaster* forecaster = forecaster_at(demand, index)) {
    grant.predicted_ms = forecaster->wait_ms(grant.circumstances, 0.5);
    grant.predicted_p95_ms = forecaster->p95_ms(grant.circumstances);
  }
  // The wait for a whole reply holds its output too, and so cannot tell what a prompt costs.
  const Forecaster* streams = lane.forecaster(Kind::streamed, model_at(demand, index));
  if (streams != nullptr && streams->seen() >= Forecaster::fewest_to_trust)
    grant.ms_per_token = streams->ms_per_token();
  if (demand.route->limits_output) grant.output_room = output_room(demand, grant);
  if (!demand.prefix.empty()) {
    place_prefix(demand, grant);
    tell_placement(demand, index, false);
  }
  if (ticket.tried == 0) earn(demand, index);
  ticket.tried |= bit(index);
  const Mask backups = usable(ticket, at);
  grant.has_backup = backups != 0;
  grant.hedge_after = hedge_delay(demand, grant, backups);

  // Where there is no other target, a silence decides nothing.
  if (demand.route->candidates.size() > 1 || grant.probe != Probe::none) watch(ticket, grant);
  ++lane.in_flight;
  lane.interactive_in_flight += demand.priority == Priority::interactive ? 1 : 0;
  lane.batch_in_flight += demand.priority == Priority::batch ? 1 : 0;
  lane.used_at = at;
  charge_target(demand, index, {1, demand.tokens}, at);
  if (demand.kind == Kind::streamed) {
    ++lane.awaiting;
    lane.prefilling_tokens += grant.circumstances.tokens;
  }
  return grant;
}

std::optional<Lease> Dispatcher::hedge(Ticket& ticket, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  const Mask free = with_room(demand, usable(ticket, at), at);
  if (free == 0) return std::nullopt;
  const std::size_t index = pick(ticket, free, false, at);
  if (!can_pay_for_hedge(demand, input_cost(demand, index))) return std::nullopt;
  add_to_hedging(demand, -input_cost(demand, index));
  return occupy(ticket, index, at);
}

std::variant<Lease, std::optional<Instant>> Dispatcher::fail_over(Ticket& ticket,
                                                                  const Lease& silent, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  const Mask choices = usable(ticket, at);
  if (choices == 0) return std::nullopt;
  if (const Instant due = silent.at + failover_delay(demand, silent); at < due) return due;
  UpstreamState& lane = lane_for(demand, silent.index);
  notice_hangs(lane, at);
  const Mask free = with_room(demand, choices, at);
  // Leaving a target that answers nothing adds no load.
  if (free == 0 || !(lane.health.seen_by(demand.tenant, at).ejected ||
                     lane.unanswered.suspects(demand.tenant, at) ||
                     demand.route->funds->retries.take(demand.tenant)))
    return at + shortest_hang;
  return occupy(ticket, pick(ticket, free, false, at), at);
}

std::optional<Lease> Dispatcher::seize(Ticket& ticket, Instant at) {
  const std::scoped_lock lock(mutex_);
  const Mask choices = usable(ticket, at);
  if (choices == 0) return std::nullopt;
  const Mask free = with_room(ticket.demand, choices, at);
  return occupy(ticket, pick(ticket, free != 0 ? free : choices, ticket.tried == 0, at), at);
}

Mask Dispatcher::spare(const RouteRequest& demand, std::int64_t most_without_a_cap) {
  const std::scoped_lock lock(mutex_);
  Mask found = 0;
  for (Mask left = with_room(demand, usable({.demand = demand}, demand.at), demand.at); left != 0;
       left &= left - 1) {
    const std::size_t index = std::countr_zero(left);
    if (lane_of(demand, index).has_spare(most_without_a_cap, demand.tokens, demand.at))
      found |= bit(index);
  }
  return found;
}

std::optional<Decision> Dispatcher::collect(Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ticket.answer, std::nullopt);
}

void Dispatcher::answered(const Ticket& ticket, Lease& grant, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  UpstreamState& lane = lane_for(demand, grant.index);
  grant.answered = true;
  stop_awaiting(demand, grant, lane);
  lane.unanswered.answered(grant.at, at);
  if (!lane.stalls || !lane.health.seen_by(demand.tenant, at).ejected)
    lane.health.answered(demand.tenant, at);
  if (!demand.typical) return;
  lane.learner(demand.kind, model_to_teach(demand, grant.index), demand.tenant)
      ->learn_wait(grant.circumstances, to_ms(at - grant.at));
}

void Dispatcher::vacate(const RouteRequest& demand, const Lease& grant, const Report& report,
                        Instant at) {
  UpstreamState& lane = lane_for(demand, grant.index);
  --lane.in_flight;
  lane.interactive_in_flight -= demand.priority == Priority::interactive ? 1 : 0;
  lane.batch_in_flight -= demand.priority == Priority::batch ? 1 : 0;
  lane.used_at = at;
  if (!grant.answered) stop_awaiting(demand, grant, lane);
  if (!demand.prefix.empty()) settle_prefix(demand, grant, report);
  if (!demand.prefix.empty() && !grant.answered) tell_placement(demand, grant.index, true);
  if (!grant.answered) lane.unanswered.remove(grant.watched_as);
  if (demand.kind == Kind::streamed && report.verdict == Verdict::served) {
    lane.unfinished.answered(grant.at, at);
  } else if (grant.stream_watched_as != 0) {
    lane.unfinished.remove(grant.stream_watched_as);
  }
  charge_target(demand, grant.index,
                {report.unsent ? -1.0 : 0, report.tokens.value_or(demand.tokens) - demand.tokens},
                at);
  if (demand.typical) learn_from(demand, grant, report, at);
  update_health(demand, grant, report, at);
}

void Dispatcher::learn_from(const RouteRequest& demand, const Lease& grant, const Report& report,
                            Instant at) {
  UpstreamState& lane = lane_for(demand, grant.index);
  // All tenants share the forecast, so a run of timeouts is left to the tenant's circuit breaker.
  const bool cut_short =
      !grant.answered &&
      (report.verdict == Verdict::outrun ||
       (report.verdict == Verdict::timed_out && !lane.health.seen_by(demand.tenant, at).failing));
  if (report.verdict != Verdict::served && !cut_short) return;
  const double ms = to_ms(at - grant.at);
  Forecaster& learner =
      *lane.learner(demand.kind, model_to_teach(demand, grant.index), demand.tenant);
  if (cut_short) {
    learner.learn_wait_over(grant.circumstances, ms, random_);
    return;
  }
  if (demand.kind == Kind::streamed) learner.learn_pace(report.pace);
  if (demand.kind == Kind::whole) learner.learn_whole(report.pace, ms);
  const double weight = std::max(1 / static_cast<double>(++lane.served), 0.1);
  lane.hold_ms += weight * (ms - lane.hold_ms);
}

void Dispatcher::release(const Ticket& ticket, const Lease& grant, const Report& report,
                         Instant at) {
  const std::scoped_lock lock(mutex_);
  vacate(ticket.demand, grant, report, at);
  pump(at);
}

void Dispatcher::leave(Ticket& ticket, std::optional<double> tokens, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& demand = ticket.demand;
  if (ticket.queued) queue_.remove(ticket);
  const std::optional<Decision> uncollected = std::exchange(ticket.answer, std::nullopt);
  if (const Lease* grant = uncollected ? std::get_if<Lease>(&*uncollected) : nullptr) {
    vacate(demand, *grant, {}, at);
    pump(at);
  }
  if (!std::exchange(ticket.admitted, false)) return;
  --tenants_[demand.tenant].open;
  if (ticket.tried == 0) tokens = 0;
  if (tokens) charge_tenant(demand, {0, *tokens - ticket.charged_tokens}, at);
}

// A quota refills bit by bit, and smaller requests further back would take it as it came.
bool Dispatcher::can_go_or_claims(const Ticket& ticket, Instant at) {
  const RouteRequest& demand = ticket.demand;
  const Mask choices = usable(ticket, at);
  if (with_room(demand, choices, at) != 0) return true;
  for (Mask left = choices; left != 0; left &= left - 1) {
    const std::shared_ptr<UpstreamState>& lane =
        demand.route->candidates[std::countr_zero(left)].lane;
    if (lane->claimed_by || lane->quota.wait_for(demand.tokens, lane->limits, at) == Duration{})
      continue;
    lane->claimed_by = demand.priority;
    claimed_.push_back(lane);
  }
  return false;
}

void Dispatcher::pump(Instant at) {
  if (queue_.empty() && claimed_.empty()) return;
  for (Ticket* late : queue_.overdue(at)) {
    queue_.remove(*late);
    answer(*late, Refusal{Why::too_late});
  }
  while (true) {
    for (const auto& lane : std::exchange(claimed_, {})) lane->claimed_by.reset();
    Ticket* next =
        queue_.take_next([&](const Ticket& ticket) { return can_go_or_claims(ticket, at); });
    if (next == nullptr) return;
    answer(
        *next,
        occupy(*next, pick(*next, with_room(next->demand, usable(*next, at), at), false, at), at));
  }
}

bool Dispatcher::tick(Instant at) {
  const std::scoped_lock lock(mutex_);
  pump(at);
  return !queue_.empty();
}

void Dispatcher::exclusively(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  work();
}

}  // namespace tokenpace::routing
