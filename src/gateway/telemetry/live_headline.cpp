#include "gateway/telemetry/live_headline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "gateway/telemetry/incidents.h"
#include "results/alerts/alert.h"

namespace tokenpace::telemetry {
namespace {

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

results::Headline of_troubles(std::span<const RouteTrouble> given) {
  constexpr std::size_t most = 5;
  std::vector<RouteTrouble> troubles(given.begin(), given.end());
  std::ranges::sort(troubles, {}, [](const RouteTrouble& each) {
    return std::pair(state_of(each), each.conditions.route);
  });
  const RouteState worst = state_of(troubles.front());
  results::Headline headline{std::string(name_of(worst)), worst <= RouteState::broken
                                                              ? results::Color::red
                                                              : results::Color::yellow};
  for (const RouteTrouble& trouble : std::span(troubles).first(std::min(most, troubles.size())))
    headline.sentences.push_back(results::alert_message(trouble.alert, trouble.conditions));
  if (troubles.size() > most)
    headline.sentences.push_back(fmt::format("There are {} more.", troubles.size() - most));
  return headline;
}

}  // namespace

results::Headline live_headline(std::span<const RouteTrouble> troubles,
                                std::span<const GatewayStatus::Target> targets,
                                const results::RunSummary& recent,
                                std::optional<WallTime> last_ended_at, WallTime at) {
  results::Headline headline{"READY", results::Color::bold, {"No request has been stored yet."}};
  if (!troubles.empty()) {
    headline = of_troubles(troubles);
  } else if (!recent.results.empty()) {
    headline = results::headline_of(recent);
    headline.sentences.push_back(
        fmt::format("This is about the last {} minutes.", present_window.count()));
  } else if (last_ended_at) {
    headline = {"IDLE"};
  }
  if (recent.results.empty() && last_ended_at)
    headline.sentences.push_back(
        fmt::format("No request has ended since {} UTC.", format_minute(*last_ended_at)));
  for (const GatewayStatus::Target& target : targets) {
    Conditions conditions;
    conditions.target = target.name;
    if (const auto alert = ejection_of(target, at))
      headline.sentences.push_back(results::alert_message(*alert, conditions));
  }
  return headline;
}

}  // namespace tokenpace::telemetry
