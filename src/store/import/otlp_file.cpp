#include "store/import/otlp_file.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "loadgen/workload/table.h"
#include "store/import/trace_run.h"
#include "traces/otlp.h"

namespace tokenpace::imports {
namespace {

constexpr std::size_t largest_protobuf = std::size_t{1} << 30U;
constexpr std::size_t length_bytes = 4;  // before each request of a stream
constexpr const char* export_as_otlp =
    "Write the traces with the OpenTelemetry Collector's file exporter, or send them to tokenpace "
    "collect.";

// A request opens with its field 1, that field's length, and then a field 1 or 2 of its own. Text
// may open with such bytes too, but has no control characters after them.
bool opens_a_request(std::string_view bytes) {
  if (!bytes.starts_with('\n')) return false;
  std::size_t at = 1;
  while (at < bytes.size() && at < 5 && (bytes[at] & 0x80) != 0) ++at;
  return at + 1 < bytes.size() && (bytes[at + 1] == '\n' || bytes[at + 1] == '\x12') &&
         contains(bytes, "\x12");
}

std::size_t big_endian(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = (number << 8U) | static_cast<unsigned char>(byte);
  return number;
}

std::string_view other_signal_in(Json request) {
  if (loadgen::member(request, "resourceMetrics")) return "metrics";
  return loadgen::member(request, "resourceLogs") ? "logs" : "";
}

void refuse_other_traces(Json first, const loadgen::RowReader& rows) {
  const char* kind = nullptr;
  if (first["context"].has("trace_id")) kind = "what an SDK's console exporter prints";
  if (first["data"].first().has("traceID") || first.has("traceID")) kind = "Jaeger's JSON";
  if (first.has("localEndpoint")) kind = "Zipkin's JSON";
  if (first.has("batches")) kind = "Tempo's JSON";
  if (kind != nullptr) throw rows.error(fmt::format("this is {}, not OTLP.", kind), export_as_otlp);
}

}  // namespace

bool is_otlp(const InputFile& file, Json first) {
  if (first) return loadgen::member(first, "resourceSpans") || !other_signal_in(first).empty();
  constexpr std::size_t enough_to_tell = 4'096;
  const std::string start = file.bytes(0, enough_to_tell);
  return opens_a_request(start) ||
         (start.size() > length_bytes && big_endian(start.substr(0, 1)) < '\t' &&
          opens_a_request(std::string_view(start).substr(length_bytes)));
}

bool read_otlp_protobuf_file(const InputFile& file, const std::vector<std::string>& attributes,
                             store::Database& into) {
  if (!is_otlp(file, {})) return false;
  const bool stream = file.bytes(0, 1) != "\n";
  TraceRun run(file, "otlp", attributes);
  const auto fault = [&](std::string_view cause) {
    return Error(fmt::format("{} looks like OTLP's protobuf, but {}.", file.path(), cause),
                 "Give a whole file of traces, and not of metrics or logs.");
  };
  for (std::size_t at = 0, size = 0; at < file.size(); at += size) {
    size = stream ? big_endian(file.bytes(at, length_bytes)) : file.size();
    at += stream ? length_bytes : 0;
    if (at + size > file.size()) throw fault("it is cut short");
    if (size > largest_protobuf) throw fault("a request in it is over the limit of 1 GiB");
    const std::string request = file.bytes(at, size);
    try {
      traces::read_otlp_protobuf(request, run.builder());
    } catch (const Error&) {
      throw fault("it is damaged or cut short");
    }
    run.take_built();
  }
  if (run.spans().empty()) throw fault("it holds no span that can be used");
  std::move(run).save(into);
  return true;
}

bool read_otlp_json_file(const InputFile& file, Json first, loadgen::RowReader& rows,
                         const std::vector<std::string>& attributes, store::Database& into) {
  refuse_other_traces(first, rows);
  if (!is_otlp(file, first)) return false;
  TraceRun run(file, "otlp", attributes);
  std::vector<std::string> others;  // the Collector may write every signal to one file
  for (std::optional<Json> request = first; request; request = rows.next_json()) {
    if (const std::string_view signal = other_signal_in(*request);
        !signal.empty() && !request->has("resourceSpans")) {
      add_once(others, std::string(signal));
      continue;
    }
    if (request->has("resource_spans")) {
      throw rows.error("this has resource_spans, where OTLP's JSON has resourceSpans.",
                       "Write it with names in lowerCamelCase, or as protobuf.");
    }
    if (!(*request)["resourceSpans"].is_array() && request->dump() != "{}") {
      throw rows.error("this is no OTLP request: it has no array named resourceSpans.",
                       "Remove it from the file.");
    }
    traces::read_otlp_json(*request, run.builder());
    run.take_built();
  }
  if (run.saw_nothing() && !others.empty()) {
    throw Error(fmt::format("{} holds OTLP {}, and no traces.", file.path(), join(others, " and ")),
                "Put the file exporter in the Collector's traces pipeline.");
  }
  std::move(run).save(into);
  return true;
}

}  // namespace tokenpace::imports
