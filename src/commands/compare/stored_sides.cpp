#include "commands/compare/stored_sides.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "commands/compare/route_traffic.h"
#include "commands/compare/run_history.h"
#include "results/summary/budget_split.h"
#include "results/summary/verdict.h"

namespace tokenpace::compare {
namespace {

ComparedSide side_from(const StoredRun& stored, const ResultInfo& info, const SideFilter& filter,
                       Strays& strays) {
  ComparedSide side{stored.run.id, info};
  results::SendOrder order(info.conditions);
  const results::Origin origin{&stored.run, &info};
  const auto take = [&](const Record& record) {
    const results::Place place = order.place(record);
    if (!results::is_of_unknown_kind(info.conditions) && filter.accepts(origin, record)) {
      side.observations.append(record, place);
    } else if (filter.may_accept(origin, record)) {
      ++strays.count;
      strays.longest_ms = std::max(strays.longest_ms, record.duration_ms.value_or(0));
    }
  };
  stored.store->for_each_record(stored.run.id, info.index, take,
                                filter.scan_of(results::Observations::fields()));
  return side;
}

bool has_figure(const ComparedSide& side, Metric metric) {
  return side.observations.succeeded() == 0 ||
         std::ranges::any_of(side.observations.samples(), [&](const results::Sample& sample) {
           return !std::isnan(results::value_of(sample, metric));
         });
}

// With no --metric, these are its tasks, or its calls where it has no task.
std::vector<ComparedSide> traced_sides(const StoredRun& stored, const SideFilter& filter,
                                       const CompareRule& rule) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(stored.results, test, &ResultInfo::conditions);
  };
  const bool turns = any(results::holds_turns);
  std::vector<ComparedSide> sides;
  Strays strays;
  const auto read = [&](bool of_tasks) {
    for (const ResultInfo& info : stored.results) {
      const Conditions& conditions = info.conditions;
      if (!results::is_traced(conditions) || results::holds_tasks(conditions) != of_tasks) continue;
      std::vector<Figure> gates = rule.gates;
      std::erase_if(gates, [&](const Figure& gate) {
        return !results::is_judged_on(gate.metric, conditions, turns);
      });
      if (gates.empty() && !rule.gates.empty()) continue;
      ComparedSide side = side_from(stored, info, filter, strays);
      const auto is_known = [&](const Figure& gate) { return has_figure(side, gate.metric); };
      if (side.observations.requests() > 0 &&
          (gates.empty() || std::ranges::any_of(gates, is_known)))
        sides.push_back(std::move(side));
    }
  };
  read(true);
  std::int64_t tasks = 0;
  for (const ComparedSide& side : sides) tasks += side.observations.requests();
  for (ComparedSide& side : sides)
    side.strays = {((strays.count * side.observations.requests()) + tasks - 1) / tasks,
                   strays.longest_ms};
  if (sides.empty() || !rule.gates.empty()) read(false);
  return sides;
}

// A chat's time holds its user's pauses, so tasks gate only where they are asked to.
std::vector<ComparedSide> gateway_sides(const StoredRun& stored, const SideFilter& filter,
                                        const CompareRule& rule) {
  CompareRule on_tasks = rule;
  std::erase_if(on_tasks.gates, [](const Figure& gate) { return gate.metric != Metric::task; });
  std::vector<ComparedSide> sides;
  if (!on_tasks.gates.empty()) {
    sides = traced_sides(stored, filter, on_tasks);
    if (ComparedSide own = tasks_of(stored, filter); own.observations.requests() > 0)
      sides.push_back(std::move(own));
    if (sides.empty()) {
      throw Error(
          fmt::format("run {} has no task of several calls.", stored.run.id),
          "Send one traceparent header with all the calls of a task, or choose another --metric.");
    }
    if (on_tasks.gates == rule.gates) return sides;
  }
  append_all(sides, traffic_by_route(stored, filter));
  return sides.empty() ? traced_sides(stored, filter, rule) : sides;
}

}  // namespace

std::vector<ComparedSide> sides_of(std::span<const StoredRun> runs, const SideFilter& filter,
                                   const CompareRule& rule, std::span<const Run> compared) {
  std::vector<ComparedSide> sides;
  for (const StoredRun& stored : runs) {
    if (made_by(stored.run, Source::serve)) {
      append_all(sides, gateway_sides(stored, filter, rule));
      continue;
    }
    append_all(sides, traced_sides(stored, filter, rule));
    for (const ResultInfo& info : stored.results) {
      if (results::is_traced(info.conditions)) continue;
      Strays strays;
      sides.push_back(side_from(stored, info, filter, strays));
      sides.back().history = history_of(info.conditions, *stored.store, compared);
    }
  }
  if (!filter.text().empty())
    std::erase_if(sides,
                  [](const ComparedSide& side) { return side.observations.requests() == 0; });
  for (ComparedSide& side : sides) side.where = filter.text();
  if (!sides.empty()) return sides;
  const std::string& id = runs.front().run.id;
  throw Error(
      fmt::format("run {} has nothing to compare{}{}.", id,
                  filter.text().empty() ? "" : " where " + filter.text(),
                  rule.gates.empty() ? "" : " that has the figure in --metric"),
      fmt::format("See what it has with tokenpace report {}, and --by KEY for a key's values.",
                  id));
}

}  // namespace tokenpace::compare
