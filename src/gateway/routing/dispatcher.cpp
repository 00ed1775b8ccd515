#include "gateway/routing/dispatcher.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "gateway/routing/eligibility.h"
#include "gateway/routing/hangs.h"
#include "gateway/routing/health_updates.h"

namespace tokenpace::routing {
namespace {

using Why = Refusal::Why;
using Verdict = Report::Verdict;

double input_cost(const RouteRequest& route_request, std::size_t index) {
  return route_request.tokens * route_request.route->candidates[index].input_price;
}

// Done at dispatch, so that a request right behind this one goes to the same target.
void place_prefix(const RouteRequest& route_request, Lease& lease) {
  double others = 0;
  double held = 0;
  for (std::size_t i = 0; i < route_request.route->candidates.size(); ++i) {
    if (((route_request.preferred != 0 ? route_request.preferred : route_request.allowed) &
         bit(i)) == 0)
      continue;
    ++others;
    held += held_tokens(route_request, i, lease.at);
  }
  if (route_request.route->affinity)
    lease.gained_tokens = std::max(std::floor(lease.features.cached_tokens - (held / others)), 0.0);
  lease.match =
      state_for(route_request, lease.index).prefixes.longest(route_request.prefix, lease.at);
  route_request.route->place(lease.index, route_request.prefix, lease.at);
}

void settle_prefix(const RouteRequest& route_request, const Lease& lease, const Report& report) {
  PrefixIndex& prefixes = state_for(route_request, lease.index).prefixes;
  if (!lease.answered) prefixes.take_back(route_request.prefix);
  // A share of a small match says little: bytes and tokens are not in proportion.
  const double expected = lease.match.tokens / route_request.prefix.back().tokens;
  if (report.cached_share && expected > 0.25)
    prefixes.correct(lease.match.age, *report.cached_share / expected);
}

void stop_awaiting(const RouteRequest& route_request, const Lease& lease, UpstreamState& state) {
  if (route_request.kind != Kind::streamed) return;
  state.prefilling_tokens =
      --state.awaiting == 0 ? 0 : std::max(state.prefilling_tokens - lease.features.tokens, 0.0);
}

void answer(Ticket& ticket, const Decision& decision) {
  ticket.answer = decision;
  ticket.wake();
}

// The time until the first of them takes requests again; nothing unless all have asked for a pause.
std::optional<Duration> cooling(const RouteRequest& route_request, Mask among, Instant at) {
  Instant soonest = Instant::max();
  for (; among != 0; among &= among - 1)
    soonest = std::min(soonest, state_of(route_request, std::countr_zero(among))
                                    .health.seen_by(route_request.tenant, at)
                                    .paused_until);
  return soonest > at ? std::optional(soonest - at) : std::nullopt;
}

}  // namespace

void Dispatcher::charge_tenant(const RouteRequest& route_request, Use use, Instant at) {
  charge(tenants_[route_request.tenant].quota, route_request.limits, use,
         {&StateDelta::tenants, route_request.tenant}, at);
}

void Dispatcher::charge_target(const RouteRequest& route_request, std::size_t index, Use use,
                               Instant at) {
  const Candidate& target = route_request.route->candidates[index];
  charge(target.state->quota, target.state->limits, use, {&StateDelta::targets, target.identity},
         at);
}

void Dispatcher::earn(const RouteRequest& route_request, std::size_t index) {
  route_request.route->retry_budget->retries.earn(route_request.tenant);
  if (!route_request.route->hedge_spend || route_request.in_order) return;
  const double cost = input_cost(route_request, index);
  add_to_hedging(route_request, cost * *route_request.route->hedge_spend, cost);
}

Decision Dispatcher::admit(Ticket& ticket) {
  if (const auto refusal = enter(ticket)) return *refusal;
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  for (const Candidate& candidate : route_request.route->candidates) {
    UpstreamState& state = *candidate.state;
    if (route_request.priority == Priority::interactive) state.interactive_at = route_request.at;
    notice_hangs(state, route_request.at);
    state.health.count_call(route_request.tenant);
  }
  if (ticket.listed && !ticket.place) {
    ticket.place = listed_.size();
    listed_.push_back(&ticket);
  }
  if (route_request.path != 0) prefer_healthy_paths(ticket.route_request);
  return place(ticket, route_request.at);
}

Decision Dispatcher::retry(Ticket& ticket, bool free, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  if (usable(ticket, at) == 0 ||
      (!free && !route_request.route->retry_budget->retries.take(route_request.tenant)))
    return Refusal{Why::exhausted};
  return place(ticket, at);
}

Decision Dispatcher::place(Ticket& ticket, Instant at) {
  pump(at);
  const Mask choices = usable(ticket, at);
  if (choices == 0) return Refusal{Why::exhausted};
  const Mask free = with_room(ticket.route_request, choices, at);
  if (free != 0) return occupy(ticket, pick(ticket, free, ticket.tried == 0, at), at);
  if (const auto pause = cooling(ticket.route_request, choices, at))
    return Refusal{Why::cooling, *pause};
  return enqueue(ticket, choices, at);
}

Decision Dispatcher::enqueue(Ticket& ticket, Mask choices, Instant at) {
  const RouteRequest& route_request = ticket.route_request;
  const std::optional<double> limit = first_limit_ms(route_request);
  if (limit) {
    // Where even an idle target would miss, the queue is not what makes it late.
    const double service_ms = soonest_ms(route_request, choices, 0.5, at);
    ticket.deadline =
        route_request.at + from_ms(service_ms < *limit ? *limit - service_ms : *limit);
  }
  const Duration wait =
      from_ms(queue_wait_ms(route_request, choices, queue_.ahead_of(ticket), at).value_or(0));
  const Duration retry_after = std::max<Duration>(wait, 1s);
  if (limit && at + wait > ticket.deadline) return Refusal{Why::too_late, retry_after};
  const auto& queued = route_request.route->retry_budget->queued;
  if (std::reduce(queued.begin(), queued.end()) >= route_request.route->max_queue) {
    Ticket* weaker = queue_.weaker_than(ticket);
    if (weaker == nullptr) return Refusal{Why::queue_full, retry_after};
    queue_.remove(*weaker);
    answer(*weaker, Refusal{Why::queue_full, retry_after});
  }
  queue_.add(ticket);
  return Queued{};
}

std::size_t Dispatcher::pick(const Ticket& ticket, Mask among, bool may_explore, Instant at) {
  if (std::has_single_bit(among)) return std::countr_zero(among);
  list_options(ticket.route_request, among, at, options_);
  return (may_explore ? choose(options_, exploration_share(ticket.route_request), random_)
                      : best_of(options_, random_))
      .index;
}

Lease Dispatcher::occupy(Ticket& ticket, std::size_t index, Instant at) {
  const RouteRequest& route_request = ticket.route_request;
  UpstreamState& state = state_for(route_request, index);
  Lease lease{.index = index,
              .at = at,
              .features = features_at(route_request, index, at),
              .probe = state.health.seen_by(route_request.tenant, at).probe};
  if (const Forecaster* forecaster = forecaster_at(route_request, index)) {
    lease.predicted_ms = forecaster->wait_ms(lease.features, 0.5);
    lease.predicted_p95_ms = forecaster->p95_ms(lease.features);
  }
  // The wait for a whole reply holds its output too, and so cannot tell what a prompt costs.
  if (const Forecaster* streams = state.trusted(Kind::streamed, model_at(route_request, index)))
    lease.ms_per_token = streams->ms_per_token();
  if (route_request.route->limits_output) lease.output_room = output_room(route_request, lease);
  if (!route_request.prefix.empty()) {
    place_prefix(route_request, lease);
    tell_placement(route_request, index, false);
  }
  if (ticket.tried == 0) earn(route_request, index);
  ticket.tried |= bit(index);
  const Mask backups = usable(ticket, at);
  lease.has_backup = backups != 0;
  lease.hedge_after = hedge_delay(route_request, lease, backups);

  if (route_request.path != 0) {
    lease.on_path =
        path_at(route_request, index).begin(route_request.tenant, route_request.model, at);
  } else if (route_request.route->candidates.size() > 1 || lease.probe != Probe::none) {
    // Where there is no other target, a silence decides nothing.
    watch(ticket, lease);
  }
  ++state.in_flight;
  state.interactive_in_flight += route_request.priority == Priority::interactive ? 1 : 0;
  state.batch_in_flight += route_request.priority == Priority::batch ? 1 : 0;
  state.used_at = at;
  charge_target(route_request, index, {1, route_request.tokens}, at);
  if (route_request.kind == Kind::streamed) {
    ++state.awaiting;
    state.prefilling_tokens += lease.features.tokens;
  }
  return lease;
}

std::optional<Lease> Dispatcher::hedge(Ticket& ticket, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  const Mask free = with_room(route_request, usable(ticket, at), at);
  if (free == 0) return std::nullopt;
  const std::size_t index = pick(ticket, free, false, at);
  if (!can_pay_for_hedge(route_request, input_cost(route_request, index))) return std::nullopt;
  add_to_hedging(route_request, -input_cost(route_request, index));
  return occupy(ticket, index, at);
}

std::optional<double> Dispatcher::wait_left_ms(const Ticket& ticket, const Lease& lease,
                                               Instant at) {
  const std::scoped_lock lock(mutex_);
  const double waited_ms = to_ms(at - lease.at);
  const Forecaster* forecaster = forecaster_at(ticket.route_request, lease.index);
  const auto ms =
      forecaster != nullptr ? forecaster->wait_beyond(lease.features, waited_ms) : std::nullopt;
  return ms ? std::optional(*ms - waited_ms) : std::nullopt;
}

std::variant<Lease, std::optional<Instant>> Dispatcher::fail_over(Ticket& ticket,
                                                                  const Lease& silent, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  const Mask choices = usable(ticket, at);
  if (choices == 0) return std::nullopt;
  if (const Instant due = silent.at + failover_delay(route_request, silent); at < due) return due;
  UpstreamState& state = state_for(route_request, silent.index);
  notice_hangs(state, at);
  const Mask free = with_room(route_request, choices, at);
  // Leaving a target that answers nothing adds no load.
  if (free == 0 || !(state.health.seen_by(route_request.tenant, at).ejected ||
                     state.unanswered.suspects(route_request.tenant, at) ||
                     route_request.route->retry_budget->retries.take(route_request.tenant)))
    return at + shortest_hang;
  return occupy(ticket, pick(ticket, free, false, at), at);
}

std::optional<Lease> Dispatcher::seize(Ticket& ticket, Instant at) {
  const std::scoped_lock lock(mutex_);
  const Mask choices = usable(ticket, at);
  if (choices == 0) return std::nullopt;
  const Mask free = with_room(ticket.route_request, choices, at);
  return occupy(ticket, pick(ticket, free != 0 ? free : choices, ticket.tried == 0, at), at);
}

Mask Dispatcher::spare(const RouteRequest& route_request, std::int64_t most_without_a_cap) {
  const std::scoped_lock lock(mutex_);
  Mask found = 0;
  for (Mask left =
           with_room(route_request, usable({.route_request = route_request}, route_request.at),
                     route_request.at);
       left != 0; left &= left - 1) {
    const std::size_t index = std::countr_zero(left);
    if (state_of(route_request, index)
            .has_spare(most_without_a_cap, route_request.tokens, route_request.at))
      found |= bit(index);
  }
  return found;
}

std::optional<Decision> Dispatcher::collect(Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ticket.answer, std::nullopt);
}

void Dispatcher::answered(Ticket& ticket, Lease& lease, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  UpstreamState& state = state_for(route_request, lease.index);
  ticket.answered = lease.answered = true;
  stop_awaiting(route_request, lease, state);
  if (lease.on_path) {
    path_at(route_request, lease.index).end(*lease.on_path, PathHealth::Outcome::answered, at);
  } else {
    state.unanswered.answered(lease.at, at);
    if (!state.stalls || !state.health.seen_by(route_request.tenant, at).ejected)
      state.health.answered(route_request.tenant, at);
  }
  if (!route_request.typical) return;
  state
      .learner(route_request.kind, model_to_teach(route_request, lease.index), route_request.tenant)
      ->learn_wait(lease.features, to_ms(at - lease.at));
}

void Dispatcher::vacate(const RouteRequest& route_request, const Lease& lease, const Report& report,
                        Instant at) {
  UpstreamState& state = state_for(route_request, lease.index);
  --state.in_flight;
  state.interactive_in_flight -= route_request.priority == Priority::interactive ? 1 : 0;
  state.batch_in_flight -= route_request.priority == Priority::batch ? 1 : 0;
  state.used_at = at;
  if (!lease.answered) stop_awaiting(route_request, lease, state);
  if (!route_request.prefix.empty()) settle_prefix(route_request, lease, report);
  if (!route_request.prefix.empty() && !lease.answered)
    tell_placement(route_request, lease.index, true);
  if (!lease.answered) state.unanswered.remove(lease.watched_as);
  if (route_request.kind == Kind::streamed && report.verdict == Verdict::served) {
    state.unfinished.answered(lease.at, at);
  } else if (lease.stream_watched_as != 0) {
    state.unfinished.remove(lease.stream_watched_as);
  }
  charge_target(route_request, lease.index,
                {report.unsent ? -1.0 : 0,
                 report.tokens.value_or(route_request.tokens) - route_request.tokens},
                at);
  if (route_request.typical) learn_from(route_request, lease, report, at);
  if (!lease.on_path) {
    update_health(route_request, lease, report, at);
  } else if (!lease.answered) {
    path_at(route_request, lease.index).end(*lease.on_path, outcome_on_path(report), at);
  }
}

void Dispatcher::learn_from(const RouteRequest& route_request, const Lease& lease,
                            const Report& report, Instant at) {
  UpstreamState& state = state_for(route_request, lease.index);
  // All tenants share the forecast, so a run of timeouts is left to the tenant's circuit breaker.
  const bool cut_short =
      !lease.answered && (report.verdict == Verdict::outrun ||
                          (report.verdict == Verdict::timed_out &&
                           !state.health.seen_by(route_request.tenant, at).failing));
  if (report.verdict != Verdict::served && !cut_short) return;
  const double ms = to_ms(at - lease.at);
  Forecaster& learner = *state.learner(
      route_request.kind, model_to_teach(route_request, lease.index), route_request.tenant);
  if (cut_short) {
    learner.learn_wait_over(lease.features, ms, random_);
    return;
  }
  if (has_pace(route_request.kind)) learner.learn_pace(report.pace);
  if (route_request.kind == Kind::whole) learner.learn_whole(report.pace, ms);
  const double weight = std::max(1 / static_cast<double>(++state.served), 0.1);
  state.hold_ms += weight * (ms - state.hold_ms);
}

void Dispatcher::release(const Ticket& ticket, const Lease& lease, const Report& report,
                         Instant at) {
  const std::scoped_lock lock(mutex_);
  vacate(ticket.route_request, lease, report, at);
  pump(at);
}

void Dispatcher::leave(Ticket& ticket, std::optional<double> tokens, Instant at) {
  const std::scoped_lock lock(mutex_);
  const RouteRequest& route_request = ticket.route_request;
  if (ticket.queued) queue_.remove(ticket);
  if (const std::optional<std::size_t> place = ticket.place) {
    (listed_[*place] = listed_.back())->place = place;
    listed_.pop_back();
    ticket.place.reset();
  }
  const std::optional<Decision> uncollected = std::exchange(ticket.answer, std::nullopt);
  if (const Lease* lease = uncollected ? std::get_if<Lease>(&*uncollected) : nullptr) {
    vacate(route_request, *lease, {}, at);
    pump(at);
  }
  ticket.admitted = false;
  if (!std::exchange(ticket.counted, false)) return;
  --tenants_[route_request.tenant].open;
  if (ticket.tried == 0) tokens = 0;
  if (tokens) charge_tenant(route_request, {0, *tokens - ticket.charged_tokens}, at);
}

// A quota refills gradually, and smaller requests further back would otherwise keep taking it.
bool Dispatcher::can_go_or_claims(const Ticket& ticket, Instant at) {
  const RouteRequest& route_request = ticket.route_request;
  const Mask choices = usable(ticket, at);
  if (with_room(route_request, choices, at) != 0) return true;
  for (Mask left = choices; left != 0; left &= left - 1) {
    const std::shared_ptr<UpstreamState>& state =
        route_request.route->candidates[std::countr_zero(left)].state;
    if (state->claimed_by ||
        state->quota.wait_for(route_request.tokens, state->limits, at) == Duration{})
      continue;
    state->claimed_by = route_request.priority;
    claimed_.push_back(state);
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
    for (const auto& state : std::exchange(claimed_, {})) state->claimed_by.reset();
    Ticket* next =
        queue_.take_next([&](const Ticket& ticket) { return can_go_or_claims(ticket, at); });
    if (next == nullptr) return;
    answer(
        *next,
        occupy(*next, pick(*next, with_room(next->route_request, usable(*next, at), at), false, at),
               at));
  }
}

bool Dispatcher::tick(Instant at) {
  const std::scoped_lock lock(mutex_);
  pump(at);
  return !queue_.empty();
}

std::vector<Silence> Dispatcher::silences(Instant before) {
  const std::scoped_lock lock(mutex_);
  std::vector<Silence> found;
  for (const Ticket* ticket : listed_) {
    const RouteRequest& request = ticket->route_request;
    Instant since = request.at;
    if (ticket->answered)
      since = ticket->activity != nullptr ? ticket->activity->last_at.load() : Instant::max();
    if (since < before)
      found.push_back({request.route->identity, request.tenant, has_pace(request.kind), request.at,
                       since, ticket->answered ? std::nullopt : first_limit_ms(request)});
  }
  return found;
}

void Dispatcher::exclusively(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  work();
}

}  // namespace tokenpace::routing
