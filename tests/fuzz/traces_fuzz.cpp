// OTLP's requests, from their bytes to the records and critical paths of their tasks.
#include "support/fuzzing.h"
#include "support/trace_invariants.h"
#include "traces/receiver/otlp_http.h"

namespace tokenpace::fuzz {
namespace {

void check_export(std::string_view body, const char* type, const char* encoding = "identity") {
  net::ReceivedRequest request;
  request.head.headers = {{"Content-Type", type}, {"Content-Encoding", encoding}};
  request.body = body;
  auto read = traces::read_export(request, {"app.plan"}, traces::GatewaySpans::skipped);
  if (const auto* refusal = std::get_if<traces::Refusal>(&read)) {
    const std::string reply = traces::refusal_for(request.head, *refusal).body;
    require(refusal->status / 100 == 4 && !reply.empty(), "a refusal is final, and says why");
    return;
  }
  std::vector<traces::Span>& spans = std::get<traces::SpanBatch>(read).spans;
  for (const traces::Span& span : spans)
    require_same(printable(span.name), span.name, "a span's name is safe to show");
  traces::TraceInvariants(require).check(
      std::move(spans), static_cast<std::uint32_t>(std::hash<std::string_view>{}(body)));
}

}  // namespace

std::vector<Check> checks() {
  constexpr const char* protobuf = "application/x-protobuf";
  return {{"json", [](std::string_view input) { check_export(input, "application/json"); }},
          {"protobuf", [](std::string_view input) { check_export(input, protobuf); }},
          {"gzip", [](std::string_view input) { check_export(input, protobuf, "gzip"); }}};
}

}  // namespace tokenpace::fuzz
