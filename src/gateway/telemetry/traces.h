#pragma once

// Exports requests as OpenTelemetry spans.

#include <cstdint>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "base/bounded_queue.h"
#include "gateway/telemetry/log.h"
#include "gateway/telemetry/request_event.h"
#include "model/target.h"
#include "net/route.h"

namespace tokenpace::telemetry {

// A request as comma-separated OTLP JSON spans: the call under the GenAI conventions, its wait in
// the queue and its other attempts beneath it, and the app's spans beside it.
std::string otlp_spans(const RequestEvent& event, const Record& record, std::uint64_t run_seed);

struct Collector {
  Target address;
  net::Route route;
  std::string service = "tokenpace";
  std::map<std::string, std::string> attributes;  // the resource's others
  Duration timeout = 3s;
  std::vector<std::string> warnings;  // about settings that were ignored
};

// Posts spans to a collector, from a thread of its own. What it does not take is dropped and
// counted.
class Traces {
 public:
  Traces(Collector collector, Log& log);
  ~Traces();

  void add(std::string spans, TenantId tenant) { requests_.put(std::move(spans), 1, tenant); }
  [[nodiscard]] std::int64_t dropped() const { return requests_.dropped(); }

 private:
  void run();

  Collector collector_;
  Log& log_;
  BoundedQueue<std::string> requests_{10'000};
  std::thread thread_;
};

}  // namespace tokenpace::telemetry
