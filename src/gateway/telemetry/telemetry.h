#pragma once

// Handles each finished request off the worker threads: its record, metrics, spans and log line.
// Any thread may call it, and none is blocked.

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "gateway/telemetry/route_stats.h"
#include "gateway/telemetry/span_intake.h"
#include "gateway/telemetry/traces.h"
#include "store/writer.h"

namespace tokenpace::telemetry {

struct TelemetrySettings {
  std::string database_path;
  Run run;
  std::optional<Duration> retention;
  std::optional<Collector> collector;
  std::vector<std::string> attributes;  // of the spans that it receives, to keep as tags
};

class Telemetry {
 public:
  static constexpr std::int64_t most_waiting = 20'000;

  Telemetry(const TelemetrySettings& settings, Log& log);  // Throws Error.
  ~Telemetry() { close(); }

  void add(RequestEvent&& event, Record&& record);

  // For applications' spans. The first call starts it.
  traces::Receiver& receiver();

  [[nodiscard]] std::vector<RouteTrouble> troubles(const GatewayStatus& status, TenantId viewer);
  [[nodiscard]] std::int64_t dropped_records(TenantId viewer = everyone) const;

  // Both functions are called on the telemetry thread, once all that was added before is counted.
  // Scrapes by one viewer that wait together get one text.
  struct Scrape {
    TenantId viewer = everyone;
    std::function<void(results::Metrics&, const TrafficStats&)> add_gauges;
    std::function<void(std::string)> answer;
  };
  void scrape(Scrape scrape);

  void close();  // after storing what waits

 private:
  void run();
  void catch_up();
  void enter(std::vector<std::pair<RequestEvent, Record>>& ended);
  std::string render_metrics(const Scrape& scrape);

  Log& log_;
  std::mutex route_stats_mutex_;
  RouteStats route_stats_;
  store::Writer writer_;
  std::optional<Traces> traces_;
  std::uint64_t run_seed_;
  BoundedQueue<std::pair<RequestEvent, Record>> ended_{most_waiting};

  std::mutex scrapes_mutex_;
  std::vector<Scrape> scrapes_;
  std::vector<std::promise<void>> catching_up_;  // under the same mutex

  SpanIntake::Settings intake_settings_;
  std::once_flag intake_once_;
  std::unique_ptr<SpanIntake> own_intake_;
  std::atomic<SpanIntake*> intake_ = nullptr;  // until spans have come
  std::thread thread_;
};

}  // namespace tokenpace::telemetry
