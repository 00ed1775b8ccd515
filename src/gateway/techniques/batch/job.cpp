#include "gateway/techniques/batch/job.h"

#include <fmt/format.h>

#include "base/json_span.h"
#include "base/json_writer.h"
#include "base/random.h"
#include "base/text.h"

namespace tokenpace::gateway::batch {
namespace {

JsonWriter& begin_result(JsonWriter& json, const Line& request) {
  return json.begin_object()
      .text("id", new_id("batch_req_"))
      .key("custom_id")
      .raw(scan_object(request.text)["custom_id"].raw());
}

}  // namespace

std::string new_id(std::string_view prefix) {
  return fmt::format("{}{:016x}{:08x}", prefix, fresh_seed(), fresh_seed() >> 32U);
}

std::int64_t seconds_now() { return wall_now().time_since_epoch() / 1s; }

std::string to_json(const File& file) {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .text("id", file.id)
      .text("object", "file")
      .field("bytes", file.bytes)
      .field("created_at", file.created_at)
      .field("expires_at", file.expires_at)
      .text("filename", file.name)
      .text("purpose", file.purpose)
      .text("status", "processed")
      .end_object();
  return out;
}

std::string to_json(const Job& job) {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .text("id", job.id)
      .text("object", "batch")
      .text("endpoint", job.endpoint)
      .text("input_file_id", job.input_file)
      .text("completion_window", "24h")
      .field("status", job.stage)
      .field("output_file_id", job.output_file)
      .field("error_file_id", job.error_file)
      .field("created_at", job.created_at)
      .field("expires_at", job.expires_at())
      .field("cancelling_at", job.cancelling_at);
  if (job.stage != Stage::failed) json.field("in_progress_at", job.created_at);
  if (job.ended_at) json.field(fmt::format("{}_at", name_of(job.stage)), job.ended_at);
  json.key("errors").raw(job.errors ? R"({"object":"list","data":)" + *job.errors + "}" : "null");
  json.key("metadata").raw(job.metadata.value_or("null"));
  json.key("request_counts")
      .begin_object()
      .field("total", job.total)
      .field("completed", job.completed)
      .field("failed", job.failed)
      .end_object();
  json.end_object();
  return out;
}

Result answered(const Line& request, int status, std::string_view body) {
  if (!scan_object(body))
    return unanswered(request, "invalid_reply",
                      fmt::format("HTTP {}: {}", status, printable(body, 500)));
  Result result{{request.place}, status / 100 != 2};
  JsonWriter json(result.line.text);
  begin_result(json, request)
      .key("response")
      .begin_object()
      .field("status_code", std::int64_t{status})
      .text("request_id", new_id("req_"))
      .key("body")
      .raw(on_one_line(body))
      .end_object();
  json.key("error").raw("null").end_object();
  result.line.text += '\n';
  return result;
}

Result unanswered(const Line& request, std::string_view code, std::string_view message) {
  Result result{{request.place}, true};
  JsonWriter json(result.line.text);
  begin_result(json, request)
      .key("response")
      .raw("null")
      .key("error")
      .begin_object()
      .text("code", code)
      .text("message", message)
      .end_object()
      .end_object();
  result.line.text += '\n';
  return result;
}

}  // namespace tokenpace::gateway::batch
