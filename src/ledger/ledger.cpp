#include "ledger/ledger.h"

#include "core/hash.h"
#include "core/scheduling.h"

namespace tokenpace::ledger {

namespace {

void publish_techniques(live::Metrics& metrics, const std::string& route, const Tally& tally) {
  const auto count = [&](const char* name, const char* help, live::Metrics::Labels labels,
                         std::int64_t total) {
    labels["route"] = route;
    if (total > 0) metrics.raise_to(name, help, labels, static_cast<double>(total));
  };
  for (const auto& [technique, own] : tally.techniques) {
    const live::Metrics::Labels labels{{"route", route},
                                       {"technique", std::string(name_of(technique))}};
    count("tokenpace_applied_total", "Requests that a technique was applied to.", labels,
          own.requests);
    count("tokenpace_cut_short_total", "Answers that ended at the gateway's output limit.", {},
          own.cut_short);
    if (own.saved_ms)
      metrics.set("tokenpace_saved_seconds",
                  "The waiting that a technique has saved, less what it added: an estimate.",
                  labels, *own.saved_ms / 1e3);
    if (own.saved_usd)
      metrics.set("tokenpace_saved_usd",
                  "The money that a technique has saved, less what it spent: an estimate.", labels,
                  *own.saved_usd);
  }
  for (const auto& [outcome, total] :
       {std::pair{"hit", tally.cache_hits}, {"miss", tally.cache_misses}})
    count("tokenpace_cache_lookups_total", "In the response cache.", {{"outcome", outcome}}, total);
  count("tokenpace_prefix_breaks_total",
        "Prompts that repeated an earlier one, but only after a change.", {}, tally.prefix_breaks);
}

}  // namespace

Ledger::Ledger(const LedgerSettings& settings, Log& log)
    : log_(log),
      archive_(settings.database_path, settings.run, settings.retention, log),
      run_seed_(hash_of(settings.run.id)) {
  if (settings.collector) traces_.emplace(*settings.collector, log);
  thread_ = std::thread([this] { run(); });
}

void Ledger::add(Entry&& entry, Record&& record) {
  ended_.put({std::move(entry), std::move(record)});
}

Ledger::Totals Ledger::totals() {
  const std::scoped_lock lock(mutex_);
  return {tallies_, ended_.dropped() + archive_.dropped()};
}

void Ledger::with_metrics(std::function<void(live::Metrics&)> work) {
  {
    const std::scoped_lock lock(mutex_);
    asked_.push_back(std::move(work));
  }
  ended_.hurry();
}

void Ledger::close() {
  ended_.close();
  if (thread_.joinable()) thread_.join();
  archive_.close();
  traces_.reset();
}

void Ledger::run() {
  give_way();
  std::vector<std::function<void(live::Metrics&)>> asked;
  for (std::vector<std::pair<Entry, Record>> ended; ended_.take(ended, 20ms);) {
    Archive::Batch batch;
    batch.records.reserve(ended.size());
    for (auto& [entry, record] : ended) {
      books_.enter(entry, record);
      log_.request(record, *entry.account->conditions.route);
      if (traces_ && (!entry.trace || entry.trace->sampled))
        traces_->add(otlp_spans(entry, record, run_seed_));
      batch.records.push_back(std::move(record));
    }
    batch.results = books_.take_changed();
    if (!ended.empty()) archive_.add(std::move(batch));
    if (!asked.empty()) publish();
    for (const auto& work : std::exchange(asked, {})) work(metrics_);
    // A question that came during this batch waits for the next, which holds all that preceded it.
    const std::scoped_lock lock(mutex_);
    tallies_ = books_.tallies();
    asked.swap(asked_);
    if (!asked.empty()) ended_.hurry();
  }
}

void Ledger::publish() {
  const auto count = [&](const char* name, const char* help, const live::Metrics::Labels& labels,
                         std::int64_t total) {
    metrics_.raise_to(name, help, labels, static_cast<double>(total));
  };
  for (const auto& [route, tally] : books_.tallies()) {
    for (const auto& [outcome, total] : {std::pair{"met", tally.met}, {"missed", tally.missed}}) {
      count("tokenpace_budget_requests_total",
            "Requests that had a budget, by whether they met its every clause.",
            {{"route", route}, {"outcome", outcome}}, total);
    }
    count("tokenpace_hedges_total", "Requests of which a copy went to a second target.",
          {{"route", route}}, tally.hedged);
    count("tokenpace_failovers_total", "Requests that were tried again after a failure.",
          {{"route", route}}, tally.failed_over);
    publish_techniques(metrics_, route, tally);
  }
  count("tokenpace_records_dropped_total", "Records that the store could not take.", {},
        ended_.dropped() + archive_.dropped());
  count("tokenpace_log_lines_dropped_total", "Lines that the log's reader was too slow for.", {},
        log_.dropped());
  if (traces_)
    count("tokenpace_traces_dropped_total", "Requests whose spans the collector did not take.", {},
          traces_->dropped());
}

}  // namespace tokenpace::ledger
