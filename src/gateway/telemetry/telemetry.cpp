#include "gateway/telemetry/telemetry.h"

#include <fmt/format.h>

#include <map>

#include "base/hash.h"
#include "base/scheduling.h"
#include "base/units.h"

namespace tokenpace::telemetry {
namespace {

void log_store_event(Log& log, const std::string& location, const store::WriterEvent& event) {
  using enum store::WriterEvent::Kind;
  const std::string records = count_of(event.records, "record");
  switch (event.kind) {
    case store_failed:
      log.event(Log::Level::error, "store_failed", event.cause);
      break;
    case prune_failed:
      log.event(Log::Level::warning, "prune_failed", event.cause);
      break;
    case store_away:
      log.event(Log::Level::error, "store_away", event.spool_message());
      break;
    case store_back:
      log.event(Log::Level::info, "store_back", event.spool_message());
      break;
    case records_dropped:
      log.event(Log::Level::error, "records_dropped",
                fmt::format("{} not stored so far; traffic goes on. {}", records,
                            event.cause.empty() ? "The store cannot keep up."
                                                : "The cause: " + event.cause),
                {{"dropped", event.records}});
      break;
    case store_replaced:
      log.event(Log::Level::warning, "store_replaced",
                fmt::format("The store's file was deleted or replaced, with {} of this run in it. "
                            "The run goes on in {}.",
                            records, location),
                {{"records_in_old_file", event.records}});
      break;
  }
}

}  // namespace

Telemetry::Telemetry(const TelemetrySettings& settings, Log& log)
    : log_(log),
      writer_(settings.run, settings.database_path,
              store::Writer::LiveTraffic{.retention = settings.retention,
                                         .report = std::bind_front(log_store_event, std::ref(log),
                                                                   settings.database_path)}),
      run_seed_(hash_of(settings.run.id)),
      intake_settings_{settings.database_path, settings.run.id, settings.attributes} {
  if (settings.collector) traces_.emplace(*settings.collector, log);
  thread_ = std::thread([this] { run(); });
}

void Telemetry::add(RequestEvent&& event, Record&& record) {
  const TenantId tenant = event.tenant;
  ended_.put({std::move(event), std::move(record)}, 1, tenant);
}

traces::Receiver& Telemetry::receiver() {
  std::call_once(intake_once_, [this] {
    const auto locked = [this](std::int64_t (RouteStats::*next)()) {
      return [this, next] {
        const std::scoped_lock lock(route_stats_mutex_);
        return (route_stats_.*next)();
      };
    };
    intake_settings_.next_id = locked(&RouteStats::new_id);
    intake_settings_.next_result = locked(&RouteStats::new_result);
    intake_settings_.catch_up = [this] { catch_up(); };
    intake_settings_.warn = [this](const std::string& message) {
      log_.event(Log::Level::warning, "spans_refused", message);
    };
    own_intake_ = std::make_unique<SpanIntake>(intake_settings_, writer_);
    intake_ = own_intake_.get();
  });
  return own_intake_->receiver();
}

void Telemetry::catch_up() {
  std::unique_lock lock(scrapes_mutex_);
  const std::future<void> done = catching_up_.emplace_back().get_future();
  lock.unlock();
  ended_.hurry();
  done.wait();
}

std::vector<RouteTrouble> Telemetry::troubles(const GatewayStatus& status, TenantId viewer) {
  std::vector<SilentRequest> silent = status.silent;
  std::erase_if(silent, [&](const SilentRequest& each) { return !sees(viewer, each.tenant); });
  const std::scoped_lock lock(route_stats_mutex_);
  return route_stats_.stats(viewer).health().troubles(status.routes, silent, now());
}

std::int64_t Telemetry::dropped_records(TenantId viewer) const {
  return ended_.dropped(viewer) + writer_.dropped(viewer);
}

void Telemetry::scrape(Scrape scrape) {
  {
    const std::scoped_lock lock(scrapes_mutex_);
    scrapes_.push_back(std::move(scrape));
  }
  ended_.hurry();
}

void Telemetry::close() {
  // It waits on this object's thread, so it stops first.
  if (SpanIntake* intake = intake_) intake->receiver().stop();
  ended_.close();
  if (thread_.joinable()) thread_.join();
  writer_.end_results(StopReason::limit);
  writer_.finish();
  traces_.reset();
}

void Telemetry::run() {
  give_way();
  std::vector<Scrape> scrapes;
  std::vector<std::promise<void>> catching_up;
  for (std::vector<std::pair<RequestEvent, Record>> ended; ended_.take(ended, 20ms);) {
    enter(ended);
    for (std::promise<void>& done : std::exchange(catching_up, {})) done.set_value();
    std::map<TenantId, std::string> texts;
    for (const Scrape& scrape : std::exchange(scrapes, {})) {
      if (!texts.contains(scrape.viewer)) texts[scrape.viewer] = render_metrics(scrape);
      scrape.answer(texts[scrape.viewer]);
    }
    // A scrape that came during this batch waits for the next, which holds all that preceded it.
    const std::scoped_lock lock(scrapes_mutex_);
    scrapes.swap(scrapes_);
    catching_up.swap(catching_up_);
    if (!scrapes.empty() || !catching_up.empty()) ended_.hurry();
  }
}

void Telemetry::enter(std::vector<std::pair<RequestEvent, Record>>& ended) {
  const std::scoped_lock lock(route_stats_mutex_);
  // Each tenant has its own batch, so that a store which falls behind drops the busiest one's.
  std::map<TenantId, std::vector<Record>> batches;
  std::map<TenantId, std::size_t> counts;
  for (const auto& [event, record] : ended) ++counts[event.tenant];
  for (const auto& [tenant, count] : counts) batches[tenant].reserve(count);
  SpanIntake* intake = intake_;
  const Instant at = now();
  for (auto& [event, record] : ended) {
    route_stats_.enter(event, record, at);
    if (intake != nullptr) intake->add(event, record);
    log_.request(record, *event.route_target->conditions.route, event.tenant);
    if (traces_ && (!event.trace || event.trace->sampled))
      traces_->add(otlp_spans(event, record, run_seed_), event.tenant);
    batches[event.tenant].push_back(std::move(record));
  }
  for (ResultInfo& result : route_stats_.take_changed()) writer_.add(std::move(result));
  for (auto& [tenant, records] : batches) writer_.add(std::move(records), tenant);
}

std::string Telemetry::render_metrics(const Scrape& scrape) {
  // In a registry of their own, so that what a reload removed is gone.
  results::Metrics present;
  const auto count = [&](const char* name, const char* help, std::int64_t total) {
    present.raise_to(name, help, {}, static_cast<double>(total));
  };
  count("tokenpace_records_dropped_total", "Records that the store could not take.",
        dropped_records(scrape.viewer));
  if (scrape.viewer == everyone) {
    count("tokenpace_log_lines_dropped_total", "Lines that the log's reader was too slow for.",
          log_.dropped());
    if (traces_)
      count("tokenpace_traces_dropped_total", "Requests whose spans the collector did not take.",
            traces_->dropped());
  }
  if (const SpanIntake* intake = intake_) add_span_metrics(present, intake->counts(scrape.viewer));
  const std::scoped_lock lock(route_stats_mutex_);
  TrafficStats& traffic = route_stats_.stats(scrape.viewer);
  scrape.add_gauges(present, traffic);
  return traffic.render_metrics() + present.render();
}

}  // namespace tokenpace::telemetry
