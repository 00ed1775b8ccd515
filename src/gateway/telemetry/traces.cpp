#include "gateway/telemetry/traces.h"

#include <fmt/format.h>

#include <span>

#include "base/json_writer.h"
#include "base/random.h"
#include "base/scheduling.h"
#include "base/version.h"
#include "llm/client/probe.h"
#include "results/export/metrics.h"

namespace tokenpace::telemetry {
namespace {

enum SpanKind : std::uint8_t { internal = 1, client = 3 };

void attribute(JsonWriter& json, std::string_view name, const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return;
  constexpr std::array kinds{"", "boolValue", "intValue", "doubleValue", "stringValue"};
  json.begin_object().text("key", name).key("value").begin_object().key(kinds.at(value.index()));
  const auto* whole = std::get_if<std::int64_t>(&value);
  json.value(whole != nullptr ? Value{std::to_string(*whole)} : value).end_object().end_object();
}

class SpanWriter {
 public:
  SpanWriter(const RequestEvent& event, const Record& record, std::uint64_t run_seed)
      : record_(record), ids_(Random(run_seed ^ static_cast<std::uint64_t>(record.id)).next()) {
    Random of_task(~run_seed ^ static_cast<std::uint64_t>(record.task.value_or(record.id)));
    trace_ = event.trace ? event.trace->trace_id : fmt::format("{:016x}", of_task.next());
    if (!event.trace) trace_ += fmt::format("{:016x}", of_task.next());
  }

  // Leaves its attributes open, and returns its id.
  std::string begin(std::string_view name, SpanKind kind, std::string_view parent, double start_ms,
                    double ms) {
    const auto nanos = [&](double after_ms) {
      return std::to_string((record_.started_at.time_since_epoch() + from_ms(after_ms)).count());
    };
    std::string id = fmt::format("{:016x}", ids_.next());
    json.begin_object()
        .text("traceId", trace_)
        .text("spanId", id)
        .text("parentSpanId", parent)
        .text("name", name);
    json.field("kind", std::int64_t{kind})
        .text("startTimeUnixNano", nanos(start_ms))
        .text("endTimeUnixNano", nanos(start_ms + ms));
    json.key("attributes").begin_array();
    return id;
  }

  void end(const std::optional<std::string>& error = std::nullopt) {
    json.end_array();
    if (error)
      json.key("status").begin_object().key("code").raw("2").text("message", *error).end_object();
    json.end_object();
  }

  std::string out;
  JsonWriter json{out};

 private:
  const Record& record_;
  Random ids_;
  std::string trace_;
};

void describe_call(JsonWriter& json, const RequestEvent& event, const Record& record) {
  const Target& target = event.route_target->target;
  const auto put = [&](std::string_view name, const auto& field) {
    attribute(json, name, to_value(field));
  };
  put("gen_ai.operation.name", results::operation_of(record.api));
  put("gen_ai.provider.name", results::provider_of(target));
  put("gen_ai.request.model", event.model);
  put("gen_ai.request.stream", event.stream);
  put("gen_ai.response.id", record.response_id);
  put("gen_ai.response.model", record.model);
  if (record.finish_reason) {
    json.begin_object()
        .text("key", "gen_ai.response.finish_reasons")
        .key("value")
        .begin_object()
        .key("arrayValue")
        .begin_object();
    json.key("values")
        .begin_array()
        .begin_object()
        .text("stringValue", *record.finish_reason)
        .end_object()
        .end_array();
    json.end_object().end_object().end_object();
  }
  if (record.ttft_ms && event.stream)
    put("gen_ai.response.time_to_first_chunk", *record.ttft_ms / 1e3);
  if (!record.tokens_estimated) {
    put("gen_ai.usage.input_tokens", record.input_tokens);
    put("gen_ai.usage.output_tokens", record.output_tokens);
    put("gen_ai.usage.cache_read.input_tokens", record.cached_tokens);
    put("gen_ai.usage.cache_creation.input_tokens", record.cache_write_tokens);
    put("gen_ai.usage.reasoning.output_tokens", record.reasoning_tokens);
  }
  if (!target.url.host.empty()) {
    put("server.address", target.url.host);
    put("server.port", std::int64_t{target.url.port_or_default()});
  }
  if (record.status != Status::ok) put("error.type", record.status);
  put("tokenpace.route", event.route_target->conditions.route);
  put("tokenpace.target", record.target);
  put("tokenpace.tenant", record.tenant);
  put("tokenpace.priority", record.priority);
  put("tokenpace.attempts", record.attempts);
  put("tokenpace.predicted_ms", record.predicted_ms);
  put("tokenpace.untimed", record.untimed);
  if (model::operation_of(record.api) == Operation::generation) return;
  put("tokenpace.ttfo_ms", record.ttfo_ms);
  put("tokenpace.stall_ms", record.stall_ms);
  put("tokenpace.input_audio_ms", record.input_audio_ms);
  put("tokenpace.output_audio_ms", record.output_audio_ms);
  put("tokenpace.batch_size", record.batch_size);
}

std::string request_body(const Collector& collector, std::span<const std::string> requests) {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .key("resourceSpans")
      .begin_array()
      .begin_object()
      .key("resource")
      .begin_object();
  attribute(json.key("attributes").begin_array(), "service.name", collector.service);
  for (const auto& [name, value] : collector.attributes) attribute(json, name, value);
  json.end_array().end_object().key("scopeSpans").begin_array().begin_object();
  json.key("scope")
      .begin_object()
      .text("name", "tokenpace")
      .text("version", version())
      .end_object()
      .key("spans")
      .begin_array();
  for (const std::string& spans : requests) json.raw(spans);
  json.end_array().end_object().end_array().end_object().end_array().end_object();
  return out;
}

}  // namespace

std::string otlp_spans(const RequestEvent& event, const Record& record, std::uint64_t run_seed) {
  SpanWriter writer(event, record, run_seed);
  const std::string parent = event.trace ? event.trace->span_id : "";
  const std::string name =
      results::operation_of(record.api) + (event.model.empty() ? "" : " " + event.model);
  const std::string call = writer.begin(name, client, parent, 0, record.duration_ms.value_or(0));
  describe_call(writer.json, event, record);
  writer.end(record.status == Status::cancelled ? std::nullopt : record.error);
  if (record.gateway_queue_ms > 0) {
    writer.begin("queue", internal, call, 0, *record.gateway_queue_ms);
    writer.end();
  }
  for (const OtherAttempt& other_attempt : event.other_attempts) {
    writer.begin("attempt " + other_attempt.target, internal, call, other_attempt.began_ms,
                 other_attempt.ms);
    attribute(writer.json, "tokenpace.outcome", other_attempt.outcome);
    writer.end();
  }
  for (const AppSpan& span :
       parse_spans(record.spans.value_or("")).value_or(std::vector<AppSpan>{})) {
    writer.begin(span.name, internal, parent, -span.ago_ms - span.ms, span.ms);
    writer.end();
  }
  return std::move(writer.out);
}

Traces::Traces(Collector collector, Log& log)
    : collector_(std::move(collector)), log_(log), thread_([this] { run(); }) {}

Traces::~Traces() {
  requests_.close();
  thread_.join();
}

void Traces::run() {
  constexpr std::size_t most_at_once = 512;
  give_way();
  for (const std::string& warning : collector_.warnings)
    log_.event(Log::Level::warning, "otel_setting_ignored", warning);
  llm::Probe probe(collector_.route, [] { return false; });
  const Url& url = collector_.address.url;
  bool failing = false;
  for (std::vector<std::string> all; requests_.take(all, 500ms);) {
    for (std::span<const std::string> left = all; !left.empty();) {
      const auto some = left.first(std::min(left.size(), most_at_once));
      const llm::Probe::Page reply =
          probe.get({"POST", url.path + (url.query.empty() ? "" : "?" + url.query),
                     collector_.address.headers, request_body(collector_, some)},
                    collector_.timeout);
      const bool was_failing = std::exchange(failing, reply.status / 100 != 2);
      left = left.subspan(some.size());
      if (!failing) continue;
      requests_.count_dropped(std::ssize(some) + std::ssize(std::exchange(left, {})));
      if (was_failing) continue;
      log_.event(Log::Level::warning, "traces_dropped",
                 "The OTLP collector takes no spans: " +
                     reply.connect_error.value_or(
                         reply.status == 0 ? "no answer" : fmt::format("HTTP {}", reply.status)) +
                     ".");
    }
  }
}

}  // namespace tokenpace::telemetry
