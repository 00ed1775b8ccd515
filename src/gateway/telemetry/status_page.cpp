#include "gateway/telemetry/status_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "gateway/telemetry/live_headline.h"
#include "results/query/slicer.h"
#include "results/summary/task_log.h"

namespace tokenpace::telemetry {
namespace {

// Queues, open requests and health move with everyone's traffic, so a key is shown none of them.
std::string live_json(const GatewayStatus& gateway_status,
                      const std::map<std::string, RouteCounts>& route_counts,
                      std::int64_t dropped_records, TenantId viewer) {
  const auto if_sees_all = [&](Value value) {
    return viewer == everyone ? std::move(value) : Value{};
  };
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("at", wall_now()).key("routes").begin_array();
  for (const auto& [name, budget, queued, semantic_paused] : gateway_status.routes) {
    if (viewer != everyone && !route_counts.contains(name)) continue;
    const RouteCounts counts = route_counts.contains(name) ? route_counts.at(name) : RouteCounts{};
    json.begin_object().text("route", name).field("budget", budget);
    json.field("queued", if_sees_all(queued));
    json.field("requests", counts.requests)
        .field("failed", counts.failed)
        .field("met", counts.met)
        .field("missed", counts.missed);
    json.field("hedged", counts.hedged).field("failed_over", counts.failed_over);
    json.field("semantic_paused", if_sees_all(semantic_paused)).key("techniques").begin_array();
    for (const auto& [technique, own] : counts.techniques) {
      json.begin_object().field("technique", technique).field("requests", own.requests);
      json.field("cut_short", own.cut_short)
          .field("unpriced", own.unpriced)
          .field("saved_ms", own.saved_ms)
          .field("saved_usd", own.saved_usd)
          .end_object();
    }
    json.end_array().end_object();
  }
  json.end_array().key("targets").begin_array();
  for (const auto& [name, in_flight, ejected, paused, cause, ejected_at] : gateway_status.targets) {
    if (viewer != everyone) break;
    json.begin_object().text("target", name).field("in_flight", in_flight);
    json.field("ejected", ejected).field("paused", paused).field("ejected_at", ejected_at);
    json.field("cause", ejected ? Value{std::string(cause)} : Value{}).end_object();
  }
  json.end_array();
  if (const auto& cluster = gateway_status.cluster) {
    json.key("cluster").begin_object().field("up", cluster->up);
    json.field("replicas", cluster->replicas).end_object();
  }
  json.field("dropped_records", dropped_records).end_object();
  return out;
}

// A route goes by its name, and by its budget too where its requests have had several.
results::RunSummary by_route(results::Slicer&& slicer) {
  results::RunSummary summary = std::move(slicer).finish();
  summary.selection.reset();
  std::map<std::optional<std::string>, int> slices;
  for (const results::ResultSummary& result : summary.results)
    ++slices[result.info.conditions.route];
  for (results::ResultSummary& result : summary.results) {
    const Conditions& conditions = result.info.conditions;
    result.info.slice->label = conditions.route.value_or("");
    if (slices[conditions.route] > 1)
      result.info.slice->label += " (" + conditions.budget.value_or("no budget") + ")";
    if (slices[conditions.route] == 1) result.info.slice->keys.pop_back();
  }
  return summary;
}

void add_tasks(results::TaskLog& tasks, const store::Database& database, const std::string& run_id,
               const RecentRequests::Selection& recent) {
  const auto take = [&](const Record& record) {
    if (record.task >= recent.complete_from) tasks.add(record);
  };
  for (const auto& [result, ids] : recent.ids)
    database.for_each_record(run_id, result, take,
                             {.only = results::TaskLog::fields(), .ids = ids});
}

// The run's ids count everyone's requests, so a key's page numbers its own.
class OwnIds {
 public:
  OwnIds(const RecentRequests::Selection& recent, std::span<const Record> traced)
      : first_(recent.missing) {
    for (const Record& task : traced) ids_.push_back(task.id);
    for (const auto& [result, ids] : recent.ids) ids_.insert(ids_.end(), ids.begin(), ids.end());
    std::ranges::sort(ids_);
  }

  [[nodiscard]] std::int64_t of(std::int64_t id) const {
    return first_ + (std::ranges::lower_bound(ids_, id) - ids_.begin());
  }

  void renumber_traced(Record& task) const {
    task.task = task.id = of(task.id);
    std::vector<Stage> stages = parse_stages(task.stages.value_or(""));
    for (Stage& stage : stages) {
      const bool relayed = stage.request && std::ranges::binary_search(ids_, *stage.request);
      stage.request = relayed ? std::optional(of(*stage.request)) : std::nullopt;
    }
    task.stages = stages_text(stages);
  }

 private:
  std::int64_t first_;
  std::vector<std::int64_t> ids_;
};

}  // namespace

StatusPage::StatusPage(const TelemetrySettings& settings, Telemetry& telemetry,
                       std::function<GatewayStatus()> gateway_status)
    : path_(settings.database_path),
      run_(settings.run),
      retention_(settings.retention),
      telemetry_(telemetry),
      gateway_status_(std::move(gateway_status)),
      pages_(std::bind_front(&StatusPage::refresh, this)) {}

bool StatusPage::Present::add(const Record& record) {
  const WallTime ended_at = time_after(record.started_at, record.duration_ms.value_or(0));
  last_ended_at = std::max(last_ended_at.value_or(ended_at), ended_at);
  has_all = has_all && ended_at >= from;
  if (ended_at >= from) first_id = std::min(first_id, record.id);
  return ended_at >= from;
}

// The command line and its tags are the operator's, and may name other tenants.
Run StatusPage::run_for(TenantId viewer) const {
  return viewer == everyone ? run_ : Run{run_.id, run_.source, run_.started_at};
}

results::RunSummary StatusPage::read_present(const TrafficStats::Snapshot& traffic, TenantId viewer,
                                             Present present) {
  const Run run = run_for(viewer);
  results::Slicer slicer({.runs = {run}, .by = {"route", "budget"}}, std::nullopt);
  store::Scan scan{slicer.fields()};
  std::ranges::copy(results::TaskLog::fields(), std::back_inserter(scan.only));
  const auto take = [&](const Record& record) {
    if (present.add(record)) slicer.add(record);
  };
  for (const ResultInfo& info : traffic.results) {
    const std::vector<std::int64_t>& ids = traffic.recent.ids.at(info.index);
    scan.ids = {std::ranges::lower_bound(ids, present.first_id), ids.end()};
    if (scan.ids.empty()) continue;
    slicer.begin({&run, &info});
    database_->for_each_record(run.id, info.index, take, scan);
  }
  return by_route(std::move(slicer));
}

results::RunSummary StatusPage::read(const TrafficStats::Snapshot& traffic, TenantId viewer,
                                     Present& present) {
  if (!database_ || database_->replaced())
    database_ = store::Database::open(path_, store::Database::live_patience);
  const Run run = run_for(viewer);
  results::Slicer slicer({.runs = {run}, .by = {"route", "budget"}}, std::nullopt);
  store::Scan scan{slicer.fields()};
  std::ranges::copy(results::TaskLog::fields(), std::back_inserter(scan.only));
  std::vector<Record> traced = telemetry_.latest_traced_tasks(viewer);
  const auto own_ids =
      viewer == everyone ? std::nullopt : std::optional(OwnIds(traffic.recent, traced));
  results::TaskLog tasks;
  const auto take = [&](Record record) {
    present.add(record);
    // An earlier task may lack some of its calls.
    if (record.task < traffic.recent.complete_from) record.task.reset();
    if (own_ids) record.id = own_ids->of(record.id);
    if (own_ids && record.task) record.task = own_ids->of(*record.task);
    slicer.add(record);
    if (traffic.by_key.empty()) tasks.add(record);
  };
  for (const ResultInfo& info : traffic.results) {
    slicer.begin({&run, &info});
    scan.ids = traffic.recent.ids.at(info.index);
    database_->for_each_record(run.id, info.index, take, scan);
  }
  for (const RecentRequests::Selection& recent : traffic.by_key)
    add_tasks(tasks, *database_, run.id, recent);
  for (Record& task : traced) {
    if (own_ids) own_ids->renumber_traced(task);
    tasks.add(task);
  }
  results::RunSummary summary = by_route(std::move(slicer));
  summary.tasks = tasks.latest();
  return summary;
}

void StatusPage::refresh(results::LivePages::View& view, TenantId viewer) {
  const TrafficStats::Snapshot traffic = telemetry_.snapshot(viewer);
  std::vector<Warning> warnings;
  Present present{.from = wall_now() - present_window};
  std::optional<results::RunSummary> recent;  // absent where it is the view's own
  try {
    view.summary = read(traffic, viewer, present);
    if (!present.has_all) recent = read_present(traffic, viewer, present);
  } catch (const Error& error) {
    recent.emplace();
    present.last_ended_at.reset();
    warnings.push_back(
        {"store_failed",
         std::string("The charts are out of date: ") +
             (viewer == everyone ? error.what() : "the gateway cannot read its store.")});
  }
  const std::int64_t dropped = telemetry_.dropped_records(viewer);
  if (dropped > 0) {
    warnings.push_back({"records_dropped",
                        fmt::format("The store could not take {}, which the charts therefore lack.",
                                    count_of(dropped, "record"))});
  }
  if (const auto rows = static_cast<std::int64_t>(traffic.recent.groups_left_out); rows > 0) {
    warnings.push_back(
        {"rows_left_out",
         fmt::format("The page has no room for {}. To see them, use tokenpace report with --where.",
                     count_of(rows, "more row"))});
  }
  results::Page& page = view.page = results::page_of(view.summary, "serve");
  const GatewayStatus status = gateway_status_();
  page.headline =
      live_headline(telemetry_.troubles(status, viewer),
                    viewer == everyone ? status.targets : std::span<const GatewayStatus::Target>{},
                    recent ? *recent : view.summary, present.last_ended_at, wall_now());
  if (page.headline.word == "READY" && recent)
    page.headline = {"UNKNOWN", results::Color::yellow, {"The gateway cannot read its store."}};
  page.live = live_json(status, traffic.routes, dropped, viewer);
  page.warnings.insert(page.warnings.begin(), warnings.begin(), warnings.end());
  page.facts.push_back(
      {"Shown", fmt::format("up to the last {} requests{}",
                            format_count(std::int64_t{RecentRequests::default_capacity}),
                            viewer == everyone ? "" : " of this key")});
  page.facts.push_back({"Kept", retention_ ? "for " + format_duration(*retention_) : "for ever"});
}

}  // namespace tokenpace::telemetry
