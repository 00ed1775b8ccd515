#pragma once

// Stores the spans that applications send to the gateway in its run, joined to its own records.

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/telemetry/request_event.h"
#include "results/export/metrics.h"
#include "traces/receiver/receiver.h"

namespace tokenpace::telemetry {

// It is made when the first spans come. It remembers the calls only of tenants that send spans, and
// reads those from before a tenant's first spans out of the store.
class SpanIntake {
 public:
  using Tenant = traces::Receiver::Tenant;

  // The functions are called on the receiver's thread.
  struct Settings {
    std::string database_path, run_id;
    std::vector<std::string> attributes;
    std::function<std::int64_t()> next_id, next_result;
    // Returns once every request that has ended has been through add() and is with the writer.
    std::function<void()> catch_up;
    std::function<void(const std::string&)> warn;
  };
  SpanIntake(Settings settings, store::Writer& writer);

  [[nodiscard]] traces::Receiver& receiver() { return receiver_; }

  // From any thread.
  void add(const RequestEvent& event, const Record& record);
  [[nodiscard]] traces::Receiver::Counts counts(TenantId viewer) const;

 private:
  traces::Receiver::Settings receiver_settings();
  traces::RecordedCalls& calls_of(const Tenant& tenant);
  void read_stored_calls(const Tenant& tenant, traces::RecordedCalls& calls);

  Settings settings_;
  store::Writer& writer_;
  bool caught_up_ = false;  // since the last changes; only the receiver's thread uses it
  Instant warn_at_;         // likewise

  mutable std::mutex mutex_;
  std::map<Tenant, traces::RecordedCalls> calls_;

  traces::Receiver receiver_;
};

void add_span_metrics(results::Metrics& metrics, const traces::Receiver::Counts& counts);

}  // namespace tokenpace::telemetry
