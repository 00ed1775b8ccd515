#include "gateway/console/live_headline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "results/alerts/alert.h"

namespace tokenpace::console {
namespace {

using telemetry::RouteTrouble;

// The worst first.
enum class RouteState : std::uint8_t { stalled, broken, waiting, recovering };
constexpr std::array<std::string_view, 4> names_of(RouteState /*tag*/) {
  return {"STALLED", "BROKEN", "WAITING", "RECOVERING"};
}

RouteState state_of(const RouteTrouble& trouble) {
  if (trouble.alert.event == results::AlertEvent::stalled)
    return trouble.alerts ? RouteState::stalled : RouteState::waiting;
  return trouble.alert.firing() ? RouteState::broken : RouteState::recovering;
}

// A replica that gets no more requests never sees a recovery, so the others' later ones count.
bool is_outdated(const RouteTrouble& own, const Present& present) {
  const auto heard = present.heard_elsewhere.find(own.conditions.route.value_or(""));
  const bool still_waiting =
      own.alert.event == results::AlertEvent::stalled && own.alert.probes > 0;
  return !still_waiting && heard != present.heard_elsewhere.end() && heard->second > own.alert.at;
}

// Where both tell of one budget, it takes the worse of them, from the earlier start.
std::vector<RouteTrouble> merged(std::vector<RouteTrouble> own, const Present& present) {
  for (const RouteTrouble& trouble : present.troubles) {
    const auto same = std::ranges::find_if(own, [&](const RouteTrouble& each) {
      return each.alert.event != results::AlertEvent::stalled &&
             each.conditions.route == trouble.conditions.route &&
             each.conditions.budget == trouble.conditions.budget;
    });
    if (same == own.end()) {
      own.push_back(trouble);
      continue;
    }
    const WallTime since = std::min(same->alert.since, trouble.alert.since);
    if (state_of(trouble) <= state_of(*same) || is_outdated(*same, present)) *same = trouble;
    same->alert.since = since;
  }
  std::erase_if(own, [&](const RouteTrouble& each) {
    return is_outdated(each, present) &&
           std::ranges::none_of(present.troubles, [&](const RouteTrouble& stored) {
             return stored.conditions.route == each.conditions.route &&
                    stored.conditions.budget == each.conditions.budget;
           });
  });
  return own;
}

// How long it lasted is not known until the recovery has.
std::string sentence_on(const RouteTrouble& trouble) {
  if (state_of(trouble) != RouteState::recovering)
    return results::alert_message(trouble.alert, trouble.conditions);
  return fmt::format("The route {} is sound again. Its trouble began at {}Z.",
                     trouble.conditions.route.value_or(""),
                     format_time(trouble.alert.since).substr(0, 19));
}

results::Headline of_troubles(std::vector<RouteTrouble> troubles) {
  constexpr std::size_t most = 5;
  std::ranges::sort(troubles, {}, [](const RouteTrouble& each) {
    return std::pair(state_of(each), each.conditions.route);
  });
  const RouteState worst = state_of(troubles.front());
  results::Headline headline{std::string(name_of(worst)), worst <= RouteState::broken
                                                              ? results::Color::red
                                                              : results::Color::yellow};
  for (const RouteTrouble& trouble : std::span(troubles).first(std::min(most, troubles.size())))
    headline.sentences.push_back(sentence_on(trouble));
  if (troubles.size() > most)
    headline.sentences.push_back(fmt::format("There are {} more.", troubles.size() - most));
  return headline;
}

results::Headline of_stored_requests(const std::optional<Present>& present) {
  if (!present) return {"UNKNOWN", results::Color::yellow, {"The gateway cannot read its store."}};
  if (present->summary.results.empty())
    return present->last_ended_at
               ? results::Headline{"IDLE"}
               : results::Headline{
                     "READY", results::Color::bold, {"No request has been stored yet."}};
  results::Headline headline = results::headline_of(present->summary);
  headline.sentences.push_back(fmt::format("This is about {}the last {} minutes.",
                                           present->whole ? "" : "each route's latest requests in ",
                                           telemetry::present_window.count()));
  return headline;
}

// Only the replica that has them can tell that requests hang, or that it has ejected a target.
void add_elsewhere(results::Headline& headline, const Alarms& alarms,
                   const std::optional<Present>& present) {
  constexpr std::size_t most = 5;
  std::vector<std::string> sentences;
  for (const telemetry::Incident& incident : alarms.elsewhere) {
    const std::string sentence = "On another replica: " + incident.message;
    const bool in_the_store = !incident.stalled && present &&
                              present->heard_elsewhere.contains(incident.route.value_or(""));
    if (incident.route && !incident.finding && !in_the_store &&
        headline.color != results::Color::red) {
      headline = {std::string(name_of(incident.stalled ? RouteState::stalled : RouteState::broken)),
                  results::Color::red,
                  {sentence}};
    } else if (incident.target && std::ranges::none_of(alarms.targets, [&](const auto& target) {
                 return target.ejected && target.name == incident.target;
               })) {
      if (sentences.size() < most) add_once(sentences, sentence);
    }
  }
  append_all(headline.sentences, std::move(sentences));
}

}  // namespace

results::Headline live_headline(const Alarms& alarms, const std::optional<Present>& present,
                                WallTime at) {
  const std::vector<RouteTrouble> troubles =
      present ? merged(alarms.troubles, *present) : alarms.troubles;
  results::Headline headline =
      troubles.empty() ? of_stored_requests(present) : of_troubles(troubles);
  if (present && !present->troubles.empty() &&
      (!present->whole || present->first_started_at < at - (telemetry::present_window - 30s)) &&
      std::ranges::any_of(troubles, [&](const RouteTrouble& each) {
        return std::chrono::abs(each.alert.since - present->first_started_at) < 30s;
      }))
    headline.sentences.emplace_back("It may have begun earlier, as the chart would show.");
  if (present && present->summary.results.empty() && present->last_ended_at)
    headline.sentences.push_back(
        fmt::format("No request has ended since {} UTC.", format_minute(*present->last_ended_at)));
  append_all(headline.sentences, alarms.findings);
  add_elsewhere(headline, alarms, present);
  for (const telemetry::GatewayStatus::Target& target : alarms.targets) {
    Conditions conditions;
    conditions.target = target.name;
    if (const auto alert = telemetry::ejection_of(target, at))
      headline.sentences.push_back(results::alert_message(*alert, conditions));
  }
  return headline;
}

}  // namespace tokenpace::console
