#include "gateway/console/present.h"

#include "gateway/console/latest_requests.h"

namespace tokenpace::console {
namespace {

constexpr std::size_t most_judged = 20'000, fewest_to_outweigh = 10;

std::vector<telemetry::RouteTrouble> troubles_in(const LatestRequests& latest,
                                                 const telemetry::GatewayStatus& status) {
  const Epoch epoch;
  telemetry::RouteHealth health;
  std::map<const ResultInfo*, telemetry::RouteHealth::Group*> groups;
  for (const LatestRequests::Entry* entry : latest.in_order_of_ending()) {
    const Conditions& conditions = entry->info->conditions;
    const auto [place, added] = groups.try_emplace(entry->info);
    if (added && !is_a_subrequest(conditions)) place->second = &health.group_of(conditions);
    const Duration ago = epoch.wall - history::end_of(entry->record);
    if (place->second != nullptr)
      place->second->add(entry->record, conditions, epoch.instant - ago);
  }
  return health.troubles(status.routes, {}, epoch.instant);
}

}  // namespace

Present read_present(history::Catalog& catalog, history::Scanner& scanner, const Viewer& viewer,
                     const std::string& own_run, const telemetry::GatewayStatus& status) {
  history::Selection selection = all_seen_by(viewer);
  selection.from = history::second_of(wall_now() - telemetry::present_window);
  history::Latest picks(history::Latest::By::route_and_budget, most_judged);
  scanner.scan(scanner.plan(selection), std::bind_front(&history::Latest::add, &picks));
  const history::Latest::Picked picked = std::move(picks).finish();
  const LatestRequests latest(catalog, picked.refs, LatestRequests::fields_of_a_summary(), viewer);

  Present present{latest.by_route(), picked.whole};
  std::erase_if(present.summary.results,
                [](const auto& each) { return is_a_subrequest(each.info.conditions); });
  std::map<std::string, std::vector<WallTime>> elsewhere;
  for (const auto& [run, info, record] : latest.entries()) {
    if (run->id != own_run)
      elsewhere[info->conditions.route.value_or("")].push_back(record.started_at);
    present.first_started_at = std::min(present.first_started_at, record.started_at);
    present.last_ended_at = std::max(present.last_ended_at, std::optional(history::end_of(record)));
  }
  for (auto& [route, times] : elsewhere) {
    std::ranges::sort(times, std::greater{});
    present.heard_elsewhere[route] =
        times.size() >= fewest_to_outweigh ? times[fewest_to_outweigh - 1] : WallTime::min();
  }
  if (!elsewhere.empty()) present.troubles = troubles_in(latest, status);
  return present;
}

std::optional<WallTime> last_request_of(history::Scanner& scanner, const Viewer& viewer) {
  const history::Scanner::Plan all = scanner.plan(all_seen_by(viewer));
  history::Scanner::Plan some{all.selection};
  std::optional<std::int64_t> last;
  const auto take = [&](const history::Selected& selected) {
    for (const history::Series& series : selected.series) {
      if (series.begin < series.end && selected.kinds[series.kind].role == history::Role::request)
        last = std::max(last, std::optional(series.second_at(series.end - 1)));
    }
  };
  // In ever larger steps, since most viewers have a request in the first segments.
  for (std::span rest(all.parts); !rest.empty() && last < rest.front().info.last_second;) {
    const auto next = rest.first(std::min(rest.size(), (2 * some.parts.size()) + 1));
    some.parts.assign(next.begin(), next.end());
    scanner.scan(some, take);
    rest = rest.subspan(next.size());
  }
  return last ? std::optional(WallTime(std::chrono::seconds(*last))) : std::nullopt;
}

}  // namespace tokenpace::console
