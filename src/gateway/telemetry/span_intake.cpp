#include "gateway/telemetry/span_intake.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "results/summary/budget_split.h"

namespace tokenpace::telemetry {
namespace {

bool is_shown_to(TenantId viewer, const SpanIntake::Tenant& tenant) {
  return viewer == everyone || (tenant && hash_of(*tenant) == viewer);
}

}  // namespace

SpanIntake::SpanIntake(Settings settings, store::Writer& writer)
    : settings_(std::move(settings)), writer_(writer), receiver_(receiver_settings(), writer) {}

traces::Receiver::Settings SpanIntake::receiver_settings() {
  const auto join = [this](std::span<traces::TracedTask> tasks, std::span<const traces::Span> spans,
                           const Tenant& tenant, traces::HeldCalls& held) {
    traces::RecordedCalls& calls = calls_of(tenant);
    // A span may come before the telemetry thread has got to its call.
    if (!std::exchange(caught_up_, true)) settings_.catch_up();
    const std::scoped_lock lock(mutex_);
    return calls.join(tasks, spans, held);
  };
  return {
      .attributes = settings_.attributes,
      .gateway_spans = traces::GatewaySpans::skipped,
      .table = {.next_id = settings_.next_id, .next_result = settings_.next_result, .join = join},
      .gives_way = true,
      .on_changes = [this](const traces::TraceTable::Changes& /*changes*/) { caught_up_ = false; },
      .on_refusal =
          [this](const traces::Refusal& refusal) {
            if (now() < warn_at_) return;
            warn_at_ = now() + 1min;
            settings_.warn(refusal.message);
          }};
}

traces::RecordedCalls& SpanIntake::calls_of(const Tenant& tenant) {
  std::unique_lock lock(mutex_);
  const auto [place, added] = calls_.try_emplace(tenant);
  lock.unlock();
  if (!added) return place->second;
  try {
    read_stored_calls(tenant, place->second);
  } catch (const Error& error) {
    settings_.warn(std::string("Spans cannot be joined to earlier calls: ") + error.what());
    lock.lock();
    place->second.lacks_calls_until(wall_now());
  }
  return place->second;
}

void SpanIntake::read_stored_calls(const Tenant& tenant, traces::RecordedCalls& calls) {
  constexpr std::int64_t most_read = 4 * traces::RecordedCalls::default_capacity;
  settings_.catch_up();
  writer_.flush();
  const auto database =
      store::Database::open(settings_.database_path, store::Database::live_patience);
  store::Scan scan{traces::RecordedCall::fields(),
                   std::max<std::int64_t>(database->last_id(settings_.run_id) - most_read, 0)};
  scan.only.emplace_back("tenant");
  std::optional<WallTime> first_end;
  const auto take = [&](const Record& record) {
    const WallTime end = time_after(record.started_at, record.duration_ms.value_or(0));
    first_end = std::min(end, first_end.value_or(end));
    if (tenant && record.tenant != tenant) return;
    const std::scoped_lock lock(mutex_);
    calls.add(traces::RecordedCall(record));
  };
  for (const ResultInfo& info : database->results(settings_.run_id)) {
    if (!is_a_subrequest(info.conditions) && !results::is_traced(info.conditions))
      database->for_each_record(settings_.run_id, info.index, take, scan);
  }
  const std::scoped_lock lock(mutex_);
  if (scan.from_id > 0 && first_end) calls.lacks_calls_until(*first_end);
}

void SpanIntake::add(const RequestEvent& event, const Record& record) {
  if (event.subrequest != SubrequestKind::none) return;
  const std::scoped_lock lock(mutex_);
  // Without keys a record's tenant comes from its provider's key, which no exporter sends.
  if (const auto found = calls_.find(event.tenant != everyone ? record.tenant : std::nullopt);
      found != calls_.end())
    found->second.add(traces::RecordedCall(record, event.trace ? event.trace->span_id : ""));
}

traces::Receiver::Counts SpanIntake::counts(TenantId viewer) const {
  traces::Receiver::Counts sum;
  for (const auto& [tenant, own] : receiver_.counts()) {
    if (is_shown_to(viewer, tenant)) sum += own;
  }
  return sum;
}

void add_span_metrics(results::Metrics& metrics, const traces::Receiver::Counts& counts) {
  const auto count = [&](const char* name, const char* help, const results::Metrics::Labels& labels,
                         std::int64_t total) {
    metrics.raise_to(name, help, labels, static_cast<double>(total));
  };
  count("tokenpace_spans_accepted_total", "Spans that were stored.", {}, counts.accepted);
  for (const auto& [reason, spans] :
       {std::pair{"invalid", counts.invalid}, {"late", counts.late}, {"too_many", counts.too_many}})
    count("tokenpace_spans_rejected_total", "Spans that were left out of a request that was taken.",
          {{"reason", reason}}, spans);
  for (const int status : {400, 413, 415, 429, 503})
    count("tokenpace_exports_refused_total", "Requests to export spans that were refused whole.",
          {{"code", std::to_string(status)}},
          counts.refused.contains(status) ? counts.refused.at(status) : 0);
  metrics.set("tokenpace_open_traces", "Traces whose root span has yet to come.", {},
              static_cast<double>(counts.open_traces));
}

}  // namespace tokenpace::telemetry
