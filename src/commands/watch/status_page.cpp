#include "commands/watch/status_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "model/price.h"
#include "results/render/json_parts.h"

namespace tokenpace::watch {
namespace {

using Announced = results::Monitor::Announced;

results::ResultSummary summary_of(const store::Database& database, const Run& run,
                                  const ResultInfo& info) {
  results::Observations observations;
  results::SendOrder order(info.conditions);
  const auto oldest = database.last_record(run.id, info.index, StatusPage::most_probes - 1);
  database.for_each_record(
      run.id, info.index,
      [&](const Record& record) { observations.append(record, order.place(record)); },
      {results::Observations::fields(), oldest ? oldest->id : 0});
  return results::summarise(info, observations);
}

// The current status comes before the history.
results::Headline headline_of(const WatchStatus& status, const results::RunSummary& summary) {
  results::Headline period = headline_of(summary);
  results::Headline now{"NO ALERT", results::Color::bold};
  for (const Announced announced : {Announced::budget, Announced::shift}) {
    for (const WatchStatus::Target& watched : status.watched_targets) {
      if (watched.announced != announced) continue;
      if (now.sentences.empty())
        now = announced == Announced::budget ? results::Headline{"BROKEN", results::Color::red}
                                             : results::Headline{"SLOWER", results::Color::yellow};
      now.sentences.push_back(watched.message);
    }
  }
  if (!now.sentences.empty()) return now;
  for (const WatchStatus::Target& watched : status.watched_targets) {
    if (watched.unmeasured)
      return {"NOT MEASURED",
              results::Color::yellow,
              {fmt::format("Your rate limit is turning away the probes of {}.",
                           watched.info.conditions.target)}};
  }
  if (period.word == "NO DATA")
    return {"STARTING", results::Color::bold, {"No probe has ended yet."}};
  if (period.word == "ALL FAILED" || period.word == "PASS") return period;
  period.sentences.front().insert(0, "Over the period shown: ");
  period.sentences.insert(period.sentences.begin(), "Nothing is shown to be wrong now.");
  return {now.word, now.color, period.sentences};
}

std::string live_json(const WatchStatus& status) {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .field("at", status.at)
      .field("today_usd", results::tidy_usd(status.today_usd));
  json.field("daily_usd", status.daily_usd);
  json.objects("stations", status.watched_targets, [&](const WatchStatus::Target& watched) {
    json.text("target", watched.info.conditions.target).field("alert", watched.announced);
    json.object_or_null("last", watched.last, [&](const Record& last) {
      json.field("at", last.started_at).field("status", last.status).field("error", last.error);
      json.field("wait_ms", last.ttfo_ms ? last.ttfo_ms : last.ttft_ms);
    });
  });
  json.key("alerts").begin_array();
  for (const store::StoredAlert& alert : status.alerts) json.raw(alert.json);
  json.end_array().end_object();
  return out;
}

}  // namespace

void StatusPage::show(WatchStatus status) {
  const std::scoped_lock lock(mutex_);
  fresh_ = std::move(status);
}

void StatusPage::refresh() {
  std::unique_lock lock(mutex_);
  const std::optional<WatchStatus> status = std::exchange(fresh_, std::nullopt);
  lock.unlock();
  if (!status) return;
  database_->reopen_if_replaced();
  results::RunSummary summary{.run = status->run};
  for (const WatchStatus::Target& watched : status->watched_targets)
    summary.results.push_back(summary_of(*database_, status->run, watched.info));

  summary_ = std::move(summary);
  page_ = results::page_of(summary_, "watch");
  page_.headline = headline_of(*status, summary_);
  page_.live = live_json(*status);
  page_.warnings.insert(page_.warnings.begin(), status->warnings.begin(), status->warnings.end());
  if (status->today_usd) {
    page_.facts.push_back(
        {"Spent today", format_usd(*status->today_usd) +
                            (status->daily_usd ? " of " + format_usd(*status->daily_usd) : "")});
  }
  page_.facts.push_back(
      {"Kept", status->retention ? "for " + format_duration(*status->retention) : "forever"});
}

std::string StatusPage::page() {
  refresh();
  return results::render_page(page_, summary_);
}

std::string StatusPage::data() {
  refresh();
  return results::render_page_data(page_, summary_);
}

}  // namespace tokenpace::watch
