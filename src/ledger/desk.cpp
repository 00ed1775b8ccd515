#include "ledger/desk.h"

#include <fmt/format.h>

#include "analysis/slicer.h"
#include "core/error.h"
#include "core/json_writer.h"
#include "core/scheduling.h"
#include "core/units.h"

namespace tokenpace::ledger {
namespace {

std::string live_json(const Standing& standing, const Ledger::Totals& totals) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("at", wall_now()).key("routes").begin_array();
  for (const auto& [name, budget, queued, semantic_paused] : standing.routes) {
    const Tally tally = totals.routes.contains(name) ? totals.routes.at(name) : Tally{};
    json.begin_object().text("route", name).field("budget", budget).field("queued", queued);
    json.field("requests", tally.requests)
        .field("failed", tally.failed)
        .field("met", tally.met)
        .field("missed", tally.missed);
    json.field("hedged", tally.hedged).field("failed_over", tally.failed_over);
    json.field("semantic_paused", semantic_paused).key("techniques").begin_array();
    for (const auto& [technique, own] : tally.techniques) {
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
  for (const auto& [name, in_flight, ejected, paused] : standing.targets) {
    json.begin_object().text("target", name).field("in_flight", in_flight);
    json.field("ejected", ejected).field("paused", paused).end_object();
  }
  json.end_array();
  if (const auto& cluster = standing.cluster) {
    json.key("cluster").begin_object().field("up", cluster->up);
    json.field("replicas", cluster->replicas).end_object();
  }
  json.field("dropped_records", totals.dropped_records).end_object();
  return out;
}

// A route goes by its name, and by its budget too where its requests have had several.
void label_by_route(RunSummary& summary) {
  std::map<std::optional<std::string>, int> slices;
  for (const ResultSummary& result : summary.results) ++slices[result.info.conditions.route];
  for (ResultSummary& result : summary.results) {
    const Conditions& conditions = result.info.conditions;
    result.info.slice->label = conditions.route.value_or("");
    if (slices[conditions.route] > 1)
      result.info.slice->label += " (" + conditions.budget.value_or("no budget") + ")";
    if (slices[conditions.route] == 1) result.info.slice->keys.pop_back();
  }
}

}  // namespace

Desk::Desk(const LedgerSettings& settings, Ledger& ledger, std::function<Standing()> standing)
    : path_(settings.database_path),
      run_(settings.run),
      retention_(settings.retention),
      ledger_(ledger),
      standing_(std::move(standing)),
      thread_([this] { run(); }) {}

Desk::~Desk() {
  questions_.close();
  thread_.join();
}

void Desk::ask(bool data_only, std::function<void(std::string)> answer) {
  questions_.put({data_only, std::move(answer)});
}

void Desk::run() {
  give_way();
  for (std::vector<Question> questions; questions_.take(questions, {});) {
    if (questions.empty()) continue;
    if (const Instant began = now(); began >= stale_at_) {
      refresh();
      // However many watch, and however slow the disk, this takes at most a tenth of one core.
      stale_at_ = began + std::max<Duration>(10 * (now() - began), 1s);
    }
    for (const auto& [data_only, answer] : questions)
      answer(data_only ? render_page_data(page_, summary_) : render_page(page_, summary_));
  }
}

RunSummary Desk::read() {
  if (!database_) database_.emplace(path_);
  const std::vector<ResultInfo> results = database_->results(run_.id);
  Slicer slicer({.runs = {run_}, .by = {"route", "budget"}}, std::nullopt);
  Scan scan{slicer.fields(), database_->last_id(run_.id) - most_requests + 1};
  std::ranges::copy(TaskLog::fields(), std::back_inserter(scan.only));
  TaskLog tasks;
  for (const ResultInfo& info : results) {
    slicer.begin({&run_, &info});
    const auto take = [&](const Record& record) {
      slicer.add(record);
      tasks.add(record);
    };
    database_->for_each_record(run_.id, info.index, take, scan);
  }
  RunSummary summary = std::move(slicer).finish();
  summary.selection.reset();
  summary.tasks = tasks.latest();
  label_by_route(summary);
  return summary;
}

void Desk::refresh() {
  std::vector<Warning> warnings;
  try {
    summary_ = read();
  } catch (const Error& error) {
    warnings.push_back(
        {"store_failed", std::string("The charts are out of date: ") + error.what()});
  }
  const Ledger::Totals totals = ledger_.totals();
  if (totals.dropped_records > 0) {
    warnings.push_back({"records_dropped",
                        fmt::format("The store could not take {}, which the charts therefore lack.",
                                    count_of(totals.dropped_records, "record"))});
  }
  page_ = page_of(summary_, "serve");
  if (summary_.results.empty())
    page_.headline = {"READY", Ink::bold, {"No request has been stored yet."}};
  page_.live = live_json(standing_(), totals);
  page_.warnings.insert(page_.warnings.begin(), warnings.begin(), warnings.end());
  page_.facts.push_back(
      {"Shown", fmt::format("up to the last {} requests", format_count(most_requests))});
  page_.facts.push_back({"Kept", retention_ ? "for " + format_duration(*retention_) : "for ever"});
}

}  // namespace tokenpace::ledger
