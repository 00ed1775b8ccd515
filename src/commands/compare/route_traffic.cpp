#include "commands/compare/route_traffic.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_set>

#include "model/api.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/query/pooling.h"
#include "results/summary/budget_split.h"

namespace tokenpace::compare {
namespace {

// The interval allows for bursts, so the targets' requests are put back in the order of time.
results::Observations observe_together(const StoredRun& stored,
                                       std::span<const results::Origin> origins,
                                       const SideFilter& filter) {
  const auto for_each = [&](const store::Scan& scan,
                            const std::function<void(const Record&)>& take) {
    for (const results::Origin& origin : origins) {
      const bool own_limits = results::refusals_are_own(origin.info->conditions);
      const auto take_if_fair = [&](const Record& record) {
        if ((!own_limits || record.quota != QuotaHit::rate) && filter.accepts(origin, record))
          take(record);
      };
      stored.store->for_each_record(stored.run.id, origin.info->index, take_if_fair,
                                    filter.scan_of(scan.only));
    }
  };
  // One whose client left has no figures, and would make all after it count as no fair sample.
  const auto place_of = [](const Record& record) {
    return std::tuple(record.status == Status::cancelled, record.started_at, record.id);
  };
  std::vector<decltype(place_of({}))> order;
  for_each({{"id", "status", "started_at", "quota"}},
           [&](const Record& record) { order.push_back(place_of(record)); });
  std::ranges::sort(order);
  results::Observations observations;
  for_each({results::Observations::fields()}, [&](Record record) {
    const auto found = std::ranges::lower_bound(order, place_of(record));
    if (found == order.end() || *found != place_of(record)) return;  // the gateway still runs
    record.position = found - order.begin();
    observations.add(record);
  });
  observations.close();
  return observations;
}

}  // namespace

std::vector<ComparedSide> traffic_by_route(const StoredRun& stored, const SideFilter& filter) {
  std::map<std::tuple<std::string, bool, Operation>, std::vector<results::Origin>> groups;
  for (const ResultInfo& info : stored.results) {
    const Conditions& conditions = info.conditions;
    if (is_a_subrequest(conditions) || results::is_traced(conditions)) continue;
    groups[{conditions.route.value_or(""), conditions.stream, conditions.operation()}].push_back(
        {&stored.run, &info});
  }
  std::vector<ComparedSide> sides;
  for (const auto& [key, origins] : groups) {
    ResultInfo info = results::pooled(origins, true);
    Conditions& conditions = info.conditions;
    if (!conditions.knows("target")) conditions.target = "route " + std::get<0>(key);
    std::erase(conditions.unknown, "target");
    remove_warnings(info.notes, WarningCode::routed);
    sides.push_back({stored.run.id, info, observe_together(stored, origins, filter)});
  }
  return sides;
}

ComparedSide tasks_of(const StoredRun& stored, const SideFilter& filter) {
  std::unordered_set<std::int64_t> chosen;
  for (const ResultInfo& info : stored.results) {
    const auto choose = [&](const Record& call) {
      if (call.task && filter.accepts({&stored.run, &info}, call)) chosen.insert(*call.task);
    };
    stored.store->for_each_record(stored.run.id, info.index, choose, filter.scan_of({"task"}));
  }
  ComparedSide side{stored.run.id, results::result_of_tasks(stored.results)};
  results::SendOrder order(side.info.conditions);
  stored.tasks().for_each([&](const Record& task) {
    if (chosen.contains(task.id)) side.observations.append(task, order.place(task));
  });
  return side;
}

}  // namespace tokenpace::compare
