#include "gateway/console/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/units.h"
#include "gateway/console/figures_json.h"
#include "gateway/console/latest_requests.h"
#include "model/annotations.h"
#include "results/render/json_parts.h"
#include "results/summary/task_log.h"

namespace tokenpace::console {
namespace {

using history::Latest;
using history::Scanner;

constexpr std::size_t most_latest = 5'000, most_suggested_tags = 200;

// So that the chart does not open with days in which no gateway ran.
void begin_with_first_run(Scanner::Plan& plan, const history::Catalog& catalog) {
  std::int64_t first = plan.parts.empty() ? plan.selection.from : plan.selection.to - 1;
  for (const Scanner::Plan::Part& part : plan.parts)
    first = std::min({first, part.info.first_second,
                      history::second_of(catalog.runs()[part.run].run.started_at)});
  plan.selection.from = std::max(plan.selection.from, first);
}

std::vector<Warning> warnings_about(const Scanner::Plan& plan, const Latest::Picked& latest) {
  std::vector<Warning> warnings;
  if (plan.cut)
    warnings.push_back(
        {"range_cut",
         fmt::format("The range has too many requests to read, so it begins at {} UTC. "
                     "To see earlier ones, give it an earlier end.",
                     format_minute(WallTime(std::chrono::seconds(plan.selection.from))))});
  if (plan.lacking)
    warnings.push_back({"not_indexed",
                        "Some stored requests have yet to be indexed, and these figures lack them. "
                        "That takes a few seconds for each million."});
  if (const auto rows = static_cast<std::int64_t>(latest.groups_left_out); rows > 0)
    warnings.push_back(
        {"rows_left_out",
         fmt::format("The page has no room for {}. To see them, use tokenpace report with --where.",
                     count_of(rows, "more row"))});
  return warnings;
}

void write_requests(JsonWriter& json, std::string_view name, const LatestRequests& requests,
                    auto order) {
  std::vector<const LatestRequests::Entry*> entries = requests.in_order_of_ending();
  std::ranges::sort(entries, std::greater{},
                    [&](const LatestRequests::Entry* entry) { return order(entry->record); });
  json.objects(name, entries, [&](const LatestRequests::Entry* entry) {
    const Record& record = entry->record;
    json.field("at", history::end_of(record));
    json.field("id", record.request_id ? record.request_id : record.response_id);
    json.field("route", entry->info->conditions.route).text("target", record.target);
    json.field("tenant", record.tenant).field("status", record.status).field("error", record.error);
    json.field("wait_ms", record.ttfo_ms ? record.ttfo_ms : record.ttft_ms);
    json.field("duration_ms", record.duration_ms);
  });
}

void write_why(JsonWriter& json, const history::Totals& totals, history::Catalog& catalog,
               const Viewer& viewer, const Explain& explain) {
  json.object_or_null("why", totals.slowest_group(), [&](const history::Group& group) {
    std::optional<ResultInfo> info;
    std::vector<Record> records;
    const auto take = [&](const Run& /*run*/, const ResultInfo& own, const Record& record) {
      if (!info) info = {.conditions = own.conditions};
      records.push_back(record);
    };
    history::read_records(catalog, group.sample, {}, take);
    if (info) info->conditions.sampled = true;
    json.text("route", group.kind.route).text("target", group.kind.target);
    json.text("model", group.kind.model).field("requests", group.figures.counts().requests);
    json.field("sampled", std::ranges::count_if(records, [](const Record& record) {
                 return record.status != Status::cancelled;
               }));
    json.key("explanation").raw(info ? trim(explain(*info, records, !viewer)) : "null");
  });
}

std::vector<std::string> tags_in(const LatestRequests& latest, const history::Catalog& catalog,
                                 const Scanner::Plan& plan) {
  std::set<std::string> tags;
  const auto add = [&](const Tags& more) {
    for (const auto& [name, value] : more) {
      if (tags.size() < most_suggested_tags) tags.insert(fmt::format("{}={}", name, value));
    }
  };
  std::set<std::string_view> shown;
  for (const LatestRequests::Entry& entry : latest.entries()) shown.insert(entry.run->id);
  for (const Scanner::Plan::Part& part : plan.parts) {
    const Run& run = catalog.runs()[part.run].run;
    if (plan.selection.with_run_tags && (!catalog.hides_keys() || shown.contains(run.id)))
      add(run.tags);
  }
  for (const LatestRequests::Entry& entry : latest.entries())
    add(with_request_tags({}, entry.record.request_tags));
  return {tags.begin(), tags.end()};
}

}  // namespace

Findings findings_for(const Address& address, const Viewer& viewer, history::Catalog& catalog,
                      Scanner& scanner, const Explain& explain) {
  Scanner::Plan plan = address.of_another_tenant ? Scanner::Plan{address.selection}
                                                 : scanner.plan(address.selection);
  begin_with_first_run(plan, catalog);
  history::Totals totals(plan.selection);
  history::Notable notable;
  Latest of_routes(Latest::By::route_and_budget, most_latest);
  Latest of_tenants(Latest::By::tenant, most_latest);
  scanner.scan(plan, [&](const history::Selected& selected) {
    totals.add(selected);
    notable.add(selected);
    of_routes.add(selected);
    if (!plan.selection.splits_tasks()) of_tenants.add(selected);
  });
  const Latest::Picked picked = std::move(of_routes).finish();
  const LatestRequests latest(catalog, picked.refs, LatestRequests::fields_of_a_summary(), viewer);

  Findings findings{
      .json = "", .latest = latest.by_route(), .warnings = warnings_about(plan, picked)};
  findings.latest.tasks = LatestRequests(catalog, std::move(of_tenants).finish().refs,
                                         results::TaskLog::fields(), viewer)
                              .tasks();
  for (const Scanner::Plan::Part& part : plan.parts) findings.records_scanned += part.info.records;

  findings.simulated = totals.simulated;

  JsonWriter json(findings.json);
  json.begin_object().field("since", address.since);
  json.field("from", 1'000 * plan.selection.from).field("to", 1'000 * plan.selection.to);
  write_totals(json, totals);
  write_requests(
      json, "slowest", {catalog, notable.slowest(), {}, viewer},
      [](const Record& record) { return record.ttfo_ms ? record.ttfo_ms : record.ttft_ms; });
  write_requests(json, "failed", {catalog, notable.failed(), {}, viewer}, history::end_of);
  write_why(json, totals, catalog, viewer, explain);
  json.texts("tags", tags_in(latest, catalog, plan));
  json.field("latest", picked.whole ? Value{} : Value{std::ssize(latest.entries())});
  json.end_object();
  return findings;
}

}  // namespace tokenpace::console
