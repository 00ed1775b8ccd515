#include "results/query/pooling.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "model/warning_code.h"
#include "results/summary/differences.h"

namespace tokenpace::results {

ResultInfo pooled(std::span<const Origin> origins, bool all_of_first) {
  ResultInfo info = *origins.front().info;
  Slice slice{.whole = origins.size() == 1 && all_of_first, .planned = true};
  const auto first = info.conditions.values();
  if (origins.size() > 1) info.ending = StopReason::limit;
  for (const auto& [run, other] : origins) {
    add_once(slice.runs, run->id);
    slice.planned = slice.planned && other->planned();
    if (other->ended_early()) info.ending = other->ending;
    for (std::size_t i = 0; const auto& field : other->conditions.values()) {
      if (field != first[i++]) add_once(slice.mixed, std::string(field.first));
    }
    for (const Warning& note : other->notes) {
      add_once(info.notes, note, &Warning::code);
    }
  }
  for (const std::string& name : slice.mixed) info.conditions.forget(name);
  const auto is_live = [](const Origin& origin) {
    return origin.info->conditions.route.has_value();
  };
  if (!info.conditions.route && std::ranges::all_of(origins, is_live)) info.conditions.route = "";
  // What holds for some of the requests must still be said of them all.
  for (bool Conditions::* flag :
       {&Conditions::simulated, &Conditions::undated, &Conditions::sampled, &Conditions::stream}) {
    info.conditions.*flag = std::ranges::any_of(
        origins, [&](const Origin& origin) { return origin.info->conditions.*flag; });
  }
  std::erase_if(info.conditions.unknown, [](const std::string& name) {
    return name == "simulated" || name == "undated" || name == "sampled";
  });
  if (!slice.whole) {
    info.probes = {};
    remove_warnings(info.notes, WarningCode::mixed_regions);
  }
  info.slice = std::move(slice);
  return info;
}

std::optional<Warning> mixing_warning(std::span<const ResultSummary> results,
                                      std::span<const std::string> by) {
  const bool by_length = std::ranges::any_of(
      by, [](const std::string& name) { return name == "length" || name == "quartile"; });
  std::vector<std::string> mixed;
  for (const ResultSummary& result : results) {
    for (const std::string& name : result.info.slice->mixed) {
      // A route is meant to be all that its clients send, wherever it goes.
      const bool matters =
          name == "budget" ||
          (!result.info.conditions.route &&
           (is_of_the_workload(name) || name == "target" || name == "model" || name == "imported"));
      if (matters && !(by_length && name.starts_with("input_"))) add_once(mixed, name);
    }
  }
  if (mixed.empty()) return std::nullopt;
  return Warning{
      "mixed_conditions",
      fmt::format(
          "Some groups mix requests that differ in {}, so a gap between groups may come from that. "
          "Add it to --by, or fix it with --where.{}",
          join(mixed, ", "),
          std::ranges::count(mixed, "budget") > 0 ? " To judge them, give one --budget." : "")};
}

}  // namespace tokenpace::results
