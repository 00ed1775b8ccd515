#include "gateway/telemetry/incidents.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/hash.h"
#include "results/alerts/alert.h"

namespace tokenpace::telemetry {
namespace {

using results::AlertEvent;

constexpr double near_a_limit = 0.8;

Conditions conditions_of(const Incident& incident) {
  Conditions conditions;
  conditions.route = incident.route;
  conditions.target = incident.target.value_or("");
  conditions.budget = incident.budget;
  conditions.simulated = incident.simulated;
  return conditions;
}

Incident announced_by(Incident incident, const results::Alert& alert, const Run& run) {
  const Conditions conditions = conditions_of(incident);
  incident.stalled = alert.event == AlertEvent::stalled;
  incident.since = alert.since;
  incident.id = fmt::format("{}-{:016x}", run.id,
                            hash_of(incident.subject(), hash_of(format_time(alert.at))));
  incident.message = results::alert_message(alert, conditions, incident.tenant);
  incident.json = results::alert_json(alert, incident.id, run, conditions, incident.tenant);
  return incident;
}

}  // namespace

std::string Incident::subject() const {
  if (finding) return fmt::format("{} on the route {}", *finding, route.value_or(""));
  if (route) return "route " + *route;
  if (target) return "target " + *target;
  return fmt::format("{} of {}", name_of(period.value_or(SpendPeriod::day)), tenant.value_or(""));
}

std::optional<results::Alert> ejection_of(const GatewayStatus::Target& target, WallTime at) {
  if (!target.ejected) return std::nullopt;
  return results::Alert{.event = AlertEvent::target_ejected,
                        .at = at,
                        .since = target.ejected_at.value_or(at),
                        .error = std::string(target.cause)};
}

std::vector<Incident> incidents_in(std::span<const RouteTrouble> troubles,
                                   const GatewayStatus& status, const Run& run, WallTime at) {
  std::vector<Incident> incidents;
  for (const auto& [conditions, alert, alerts] : troubles) {
    if (!alerts) continue;
    results::Alert decided = alert;
    decided.at = at;
    incidents.push_back(announced_by(
        {.route = conditions.route, .budget = conditions.budget, .simulated = conditions.simulated},
        decided, run));
  }
  for (const GatewayStatus::Target& target : status.targets) {
    if (const auto alert = ejection_of(target, at))
      incidents.push_back(announced_by({.target = target.name}, *alert, run));
  }
  for (const KeySpend& each : status.spend) {
    if (each.spent_usd == 0 || each.spent_usd < near_a_limit * each.limit_usd) continue;
    incidents.push_back(announced_by({.tenant = each.key, .period = each.period},
                                     {.event = AlertEvent::spend_near_limit,
                                      .at = at,
                                      .since = at,
                                      .period = each.period,
                                      .spent_usd = each.spent_usd,
                                      .limit_usd = each.limit_usd},
                                     run));
  }
  const auto add_finding = [&](AlertEvent event, const std::string& route, std::string finding,
                               const std::optional<std::string>& message) {
    if (message)
      incidents.push_back(announced_by({.route = route, .finding = std::move(finding)},
                                       {.event = event, .at = at, .since = at, .message = *message},
                                       run));
  };
  for (const results::TrialFinding& trial : status.trials)
    add_finding(AlertEvent::trial_stopped, trial.routes[0], "the trial of " + trial.routes[1],
                trial.stopped_elsewhere ? std::nullopt : trial.stopped);
  for (const results::Agreement& each : status.agreement)
    add_finding(AlertEvent::answers_paused, each.route, "the answers of " + each.of, each.paused);
  return incidents;
}

const AlertState* AlertLog::leader_among(std::span<const AlertState> others) const {
  const auto rank = [](const AlertState& each) {
    return std::tuple(!each.has_webhook, each.started_at, each.run);
  };
  const auto first = std::ranges::min_element(others, {}, rank);
  return first != others.end() && rank(*first) < rank({run_.id, run_.started_at, has_webhook_})
             ? &*first
             : nullptr;
}

// What it announced itself while it could not hear the leader is still its own to end.
void AlertLog::copy(const AlertState& leader) {
  std::erase_if(announced_, [&](const auto& each) {
    return !each.second.announced_here &&
           std::ranges::count(leader.announced, each.first, &Incident::subject) == 0;
  });
  for (const Incident& incident : leader.announced) {
    Entry& entry = announced_[incident.subject()];
    entry.incident = incident;
    entry.announced_here = false;
  }
}

// It may have announced some while it could not hear this one, and is then spared their end.
void AlertLog::take_over(const AlertState& other) {
  for (const Incident& incident : other.announced) {
    const std::string subject = incident.subject();
    if (last_ended_[subject] != incident.id &&
        std::ranges::count(other.present, subject, &Incident::subject) > 0)
      announced_.try_emplace(subject, Entry{incident, true});
  }
}

AlertLog::Notice AlertLog::ending(const Incident& incident, AlertEvent event, WallTime at) const {
  results::Alert alert{
      .event = event, .at = at, .since = incident.since, .period = incident.period};
  if (incident.finding)
    alert.message = fmt::format("The alert about {} is closed.", incident.subject());
  const Conditions conditions = conditions_of(incident);
  const std::string id = incident.id + "-end";
  return {false, id, results::alert_message(alert, conditions, incident.tenant),
          results::alert_json(alert, id, run_, conditions, incident.tenant)};
}

std::vector<AlertLog::Notice> AlertLog::update(std::vector<Incident> present,
                                               const std::optional<std::vector<AlertState>>& others,
                                               WallTime at) {
  present_ = std::move(present);
  const std::span<const AlertState> heard = others ? *others : std::span<const AlertState>{};
  const AlertState* leader = leader_among(heard);
  if (leader != nullptr) copy(*leader);
  std::map<std::string, const Incident*> anywhere;
  for (const Incident& incident : present_) anywhere.emplace(incident.subject(), &incident);
  for (const AlertState& other : heard) {
    for (const Incident& incident : other.present) anywhere.emplace(incident.subject(), &incident);
    if (leader == nullptr && other.has_webhook) take_over(other);
  }

  std::vector<Notice> notices;
  for (const auto& [subject, incident] : anywhere) {
    if (leader == nullptr && announced_.try_emplace(subject, Entry{*incident, true}).second)
      notices.push_back({true, incident->id, incident->message, incident->json});
  }
  for (auto& [subject, entry] : announced_) {
    entry.seen_here |= std::ranges::count(present_, subject, &Incident::subject) > 0;
    const bool may_go_on = anywhere.contains(subject) || (!others && !entry.seen_here);
    entry.absent_since = may_go_on ? std::nullopt : std::optional(entry.absent_since.value_or(at));
  }
  std::erase_if(announced_, [&](const auto& each) {
    const Entry& entry = each.second;
    const WallTime ended_at = entry.absent_since.value_or(at);
    if (at - ended_at < results::BudgetAlarm::lasting ||
        (leader != nullptr && !entry.announced_here))
      return false;
    notices.push_back(ending(entry.incident, AlertEvent::recovered, ended_at));
    last_ended_[each.first] = entry.incident.id;
    return true;
  });
  return notices;
}

std::vector<AlertLog::Notice> AlertLog::close(const std::optional<std::vector<AlertState>>& others,
                                              WallTime at) {
  std::vector<Notice> notices;
  if (others && std::ranges::any_of(*others, &AlertState::has_webhook)) return notices;
  for (const auto& [subject, entry] : std::exchange(announced_, {})) {
    if (others || entry.announced_here)
      notices.push_back(
          ending(entry.incident,
                 entry.absent_since ? AlertEvent::recovered : AlertEvent::no_longer_watched,
                 entry.absent_since.value_or(at)));
  }
  return notices;
}

AlertState AlertLog::state() const {
  AlertState state{run_.id, run_.started_at, has_webhook_, present_};
  for (const auto& [subject, entry] : announced_) state.announced.push_back(entry.incident);
  return state;
}

}  // namespace tokenpace::telemetry
