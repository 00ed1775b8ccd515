#include "model/technique.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "model/record.h"
#include "model/run.h"

namespace tokenpace::inline model {
namespace {

// "hedge;ms=120;usd=-0.0002;won,semantic_cache;usd=-1e-06;unused"
std::string effects_text(std::span<const Effect> effects) {
  std::string text;
  for (const Effect& effect : effects) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", name_of(effect.technique));
    if (effect.saved_ms) text += fmt::format(";ms={:.6g}", *effect.saved_ms);
    if (effect.saved_usd) text += fmt::format(";usd={:.6g}", *effect.saved_usd);
    if (effect.won) text += ";won";
    if (!effect.applied) text += ";unused";
  }
  return text;
}

// It passes over whatever is no technique's name, so it reads `applied` too.
std::vector<Effect> parse_effects(std::string_view text) {
  std::vector<Effect> effects;
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> parts = split(item, ';');
    const auto technique = enum_named<Technique>(parts.front());
    if (!technique) continue;
    Effect& effect = effects.emplace_back(Effect{*technique});
    for (const std::string_view part : parts) {
      if (part.starts_with("ms=")) effect.saved_ms = parse_as<double>(part.substr(3));
      if (part.starts_with("usd=")) effect.saved_usd = parse_as<double>(part.substr(4));
      effect.won = effect.won || part == "won";
      effect.applied = effect.applied && part != "unused";
    }
  }
  return effects;
}

}  // namespace

void add_effects(Record& record, std::span<const Effect> effects) {
  if (effects.empty()) return;
  for (const Effect& effect : effects) {
    if (effect.saved_ms) record.saved_ms = record.saved_ms.value_or(0) + *effect.saved_ms;
    if (effect.saved_usd) record.saved_usd = record.saved_usd.value_or(0) + *effect.saved_usd;
  }
  if (!std::ranges::equal(effects_in(record), effects)) record.effects = effects_text(effects);
}

std::vector<Effect> effects_in(const Record& record) {
  if (record.effects) return parse_effects(*record.effects);
  if (!record.applied) return {};
  std::vector<Effect> effects = parse_effects(*record.applied);
  if (effects.size() == 1) {
    effects.front().saved_ms = record.saved_ms;
    effects.front().saved_usd = record.saved_usd;
  }
  return effects;
}

std::string subrequests_route(std::string_view route, SubrequestKind subrequest) {
  return subrequest == SubrequestKind::none ? std::string(route)
                                            : fmt::format("{} ({})", route, name_of(subrequest));
}

std::string_view route_without_subrequest(std::string_view route) {
  for (const std::string_view subrequest : names_of(SubrequestKind{})) {
    const std::string suffix = fmt::format(" ({})", subrequest);
    if (route.ends_with(suffix)) return route.substr(0, route.size() - suffix.size());
  }
  return route;
}

bool is_a_subrequest(const Conditions& conditions) {
  return conditions.route && route_without_subrequest(*conditions.route) != *conditions.route;
}

bool is_a_targets_traffic(const Conditions& conditions) {
  if (!conditions.route) return true;
  return conditions.target != no_target && conditions.target != cache_target &&
         !is_a_subrequest(conditions);
}

}  // namespace tokenpace::inline model
