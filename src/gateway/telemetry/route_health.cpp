#include "gateway/telemetry/route_health.h"

#include <algorithm>

#include "base/units.h"
#include "results/summary/observations.h"

namespace tokenpace::telemetry {
namespace {

Conditions subject_of(const std::string& route, const std::optional<std::string>& budget) {
  Conditions conditions;
  conditions.route = route;
  conditions.budget = budget;
  return conditions;
}

bool is_overdue(const SilentRequest& request, const RouteHealth::Answers& answers) {
  constexpr double times_the_usual = 10, with_no_history_ms = 60'000;
  if (request.limit_ms) return request.silent_ms > *request.limit_ms;
  const double usual_ms = answers.silence_ms.at(request.stream ? 1 : 0);
  return request.silent_ms > (usual_ms > 0 ? times_the_usual * usual_ms : with_no_history_ms);
}

}  // namespace

void RouteHealth::Group::add(const Record& record, const Conditions& of_its_result, Instant at) {
  constexpr double remembered = 0.995;
  heard_at = at;
  conditions.simulated = conditions.simulated || of_its_result.simulated;
  if (record.quota == QuotaHit::rate && !results::refusals_are_own(of_its_result)) {
    // A target's 429 fails the user, whoever set the limit.
    Record failure = record;
    failure.quota.reset();
    alarm.add(failure, at);
  } else {
    alarm.add(record, at);
  }
  if (of_its_result.target == cache_target) return;
  answers->stall_lost_requests = answers->stall && record.status != Status::ok;
  if (record.status != Status::ok) return;
  answers->stall.reset();
  answers->last_sent_at = std::max(answers->last_sent_at, record.started_at);
  double& silence_ms = answers->silence_ms.at(of_its_result.stream ? 1 : 0);
  silence_ms =
      std::max({silence_ms * remembered, record.ttft_ms.value_or(record.total_ms.value_or(0)),
                record.max_gap_ms.value_or(0)});
}

RouteHealth::Group& RouteHealth::group_of(const Conditions& conditions) {
  const std::string route = conditions.route.value_or("");
  return groups_
      .try_emplace({route, conditions.budget},
                   Group{subject_of(route, conditions.budget),
                         results::BudgetAlarm(conditions.parsed_budget()), &answers_[route]})
      .first->second;
}

// A request that a later one has overtaken shows no outage, and counts when it ends.
std::optional<RouteTrouble> RouteHealth::stall_of(const GatewayStatus::Route& route,
                                                  std::span<const SilentRequest> silent) {
  Answers& answers = answers_[route.name];
  results::Alert alert{.event = results::AlertEvent::stalled, .since = WallTime::max()};
  for (const SilentRequest& request : silent) {
    if (request.route != route.name || request.sent_at < answers.last_sent_at ||
        !is_overdue(request, answers))
      continue;
    alert.probes = ++alert.misses;
    alert.since = std::min(alert.since, request.silent_since);
    alert.at = time_after(request.silent_since, request.silent_ms);
    alert.silent_ms = std::max(alert.silent_ms, request.silent_ms);
  }
  if (alert.misses == 0) return std::nullopt;
  if (answers.stall && answers.stall_lost_requests) alert.since = answers.stall->since;
  const bool alerts = alert.misses >= fewest_stalled_to_alert;
  if (alerts && (!answers.stall || alert.misses >= answers.stall->misses)) answers.stall = alert;
  return RouteTrouble{subject_of(route.name, route.budget), alert,
                      alerts || answers.stall_lost_requests};
}

// That its clients gave up and no more came is no recovery.
std::optional<RouteTrouble> RouteHealth::unended_stall_of(const GatewayStatus::Route& route) {
  const Answers& answers = answers_[route.name];
  if (!answers.stall || !answers.stall_lost_requests) return std::nullopt;
  RouteTrouble trouble{subject_of(route.name, route.budget), *answers.stall, true};
  trouble.alert.probes = 0;
  return trouble;
}

std::vector<RouteTrouble> RouteHealth::troubles(std::span<const GatewayStatus::Route> routes,
                                                std::span<const SilentRequest> silent, Instant at) {
  std::vector<RouteTrouble> found;
  for (const GatewayStatus::Route& route : routes) {
    if (auto stall = stall_of(route, silent)) found.push_back(std::move(*stall));
  }
  for (auto& [key, group] : groups_) {
    const auto route = std::ranges::find(routes, key.first, &GatewayStatus::Route::name);
    if (route == routes.end()) continue;
    const bool is_the_routes = route->budget == key.second;
    group.alarm.wait_until(at);
    const std::optional<results::Alert> alert = group.alarm.present();
    if (alert && (is_the_routes || at - group.heard_at < present_window))
      found.push_back({group.conditions, *alert,
                       is_the_routes && group.alarm.broken() && !group.alarm.recovering()});
  }
  for (const GatewayStatus::Route& route : routes) {
    const bool alerts = std::ranges::any_of(found, [&](const RouteTrouble& each) {
      return each.alerts && each.conditions.route == route.name;
    });
    if (auto stall = alerts ? std::nullopt : unended_stall_of(route))
      found.push_back(std::move(*stall));
  }
  return found;
}

}  // namespace tokenpace::telemetry
