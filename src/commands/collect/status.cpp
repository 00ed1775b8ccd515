#include "commands/collect/status.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "gateway/telemetry/span_intake.h"
#include "model/stage.h"
#include "results/render/page.h"
#include "results/summary/budget_split.h"
#include "results/summary/whole_run.h"

namespace tokenpace::collect {
namespace {

using Counts = traces::Receiver::Counts;

// The run's ids count everyone's records, so a key's page numbers its own.
void renumber(Record& record, std::int64_t id) {
  record.id = record.position = id;
  record.task.reset();
  if (!record.stages) return;
  std::vector<Stage> stages = parse_stages(*record.stages);
  for (Stage& stage : stages) stage.request.reset();
  record.stages = stages_text(stages);
}

struct Shown {
  Activity::Subject subject;
  std::optional<Record> last;  // that has ended
};

// `info` is the result as the viewer is shown it.
results::ResultSummary summary_of(const store::Database& database, const std::string& run_id,
                                  Shown& shown, const ResultInfo& info, std::int64_t most,
                                  TenantId viewer) {
  const std::int64_t index = shown.subject.info.index;
  results::Observations observations;
  results::SendOrder order(info.conditions);
  const auto oldest = database.last_record(run_id, index, most - 1);
  Record record;
  const auto take = [&](const Record& stored) {
    record = stored;
    if (viewer != everyone) renumber(record, observations.requests());
    observations.append(record, order.place(record));
    if (record.task_ms || record.status != Status::ok) shown.last = record;
  };
  database.for_each_record(run_id, index, take,
                           {results::Observations::fields(), oldest ? oldest->id : 0});
  return results::summarise(info, observations);
}

// As a watch's, with a station for each kind of task.
std::string live_json(const std::vector<Shown>& all, const std::vector<Activity::Alert>& alerts) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("at", wall_now()).key("stations").begin_array();
  for (const auto& [subject, last] : all) {
    if (!last || !results::holds_tasks(subject.info.conditions)) continue;
    json.begin_object().text("target", subject.info.conditions.target);
    json.text("alert", subject.trouble.empty() ? "nothing" : "budget");
    json.object_or_null("last", last, [&](const Record& task) {
      json.field("at", task.started_at).field("status", task.status).field("error", task.error);
      json.field("wait_ms", task.task_ms);
    });
    json.end_object();
  }
  json.end_array().key("alerts").begin_array();
  for (const Activity::Alert& alert : alerts) json.raw(alert.json);
  json.end_array().end_object();
  return out;
}

// The current status comes before the history.
void set_headline(results::Page& page, const std::vector<Shown>& all) {
  results::Headline broken{"BROKEN", results::Color::red};
  for (const Shown& shown : all) {
    if (!shown.subject.trouble.empty()) broken.sentences.push_back(shown.subject.trouble);
  }
  if (!broken.sentences.empty()) page.headline = std::move(broken);
  if (all.empty())
    page.headline = {"READY",
                     results::Color::bold,
                     {"No trace has come yet.",
                      "In your app, set OTEL_EXPORTER_OTLP_ENDPOINT to this page's address, and "
                      "OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf."}};
}

std::string spans_text(const Counts& counts) {
  std::string text = format_count(counts.accepted) + " taken";
  if (const std::int64_t rejected = counts.rejected(); rejected > 0)
    text += fmt::format(", {} rejected", format_count(rejected));
  for (const auto& [status, batches] : counts.refused)
    text += fmt::format("; {} refused with {}", count_of(batches, "request"), status);
  return fmt::format("{}; {} open", text, count_of(counts.open_traces, "trace"));
}

}  // namespace

Counts LiveStatus::counts(TenantId viewer) const {
  Counts sum;
  for (const auto& [tenant, counts] : receiver_.counts()) {
    if (sees(viewer, id_of(tenant))) sum += counts;
  }
  return sum;
}

std::string LiveStatus::metrics(TenantId viewer) const {
  results::Metrics present;
  telemetry::add_span_metrics(present, counts(viewer));
  return activity_.render_metrics(viewer) + present.render();
}

results::LivePages::Reply LiveStatus::page(const results::LivePages::Question& question) {
  const TenantId viewer = question.key ? hash_of(*question.key) : everyone;
  std::vector<Shown> all;
  std::vector<ResultInfo> infos;
  for (const Activity::Subject& subject : activity_.subjects(viewer)) {
    infos.push_back(subject.info);
    if (viewer != everyone) infos.back().index = std::ssize(all);
    all.push_back({subject});
  }
  const std::int64_t most =
      std::clamp<std::int64_t>(5 * most_shown / (std::ssize(all) + 1), 200, most_shown);
  const Run& run = settings_.run;
  std::vector<Warning> warnings;
  try {
    if (!database_ || database_->replaced())
      database_ = store::Database::open(settings_.database_path, store::Database::live_patience);
    // The command line and its tags are the operator's, and may name other tenants.
    results::RunSummary summary{
        .run = viewer == everyone ? run : Run{run.id, run.source, run.started_at}};
    results::add_results(summary, infos, [&](std::size_t place, const ResultInfo& info) {
      return summary_of(*database_, run.id, all[place], info, most, viewer);
    });
    summaries_[viewer] = std::move(summary);
  } catch (const Error& error) {
    warnings.push_back(
        {"store_failed", std::string("The charts are out of date: ") +
                             (viewer == everyone ? error.what() : "the store cannot be read.")});
  }
  results::Page page = results::page_of(summaries_[viewer], "collect");
  set_headline(page, all);
  page.live = live_json(all, activity_.latest_alerts(viewer));
  page.warnings.insert(page.warnings.begin(), warnings.begin(), warnings.end());
  page.facts.push_back({"Spans", spans_text(counts(viewer))});
  page.facts.push_back(
      {"Shown", fmt::format("up to the last {} of each kind and model", format_count(most))});
  page.facts.push_back(
      {"Kept", settings_.retention ? "for " + format_duration(*settings_.retention) : "forever"});
  const auto render = question.path == "/" ? results::render_page : results::render_page_data;
  return {render(page, summaries_[viewer])};
}

}  // namespace tokenpace::collect
