// GuideLLM's benchmarks.json, in its present layout and in that of 2025, whose times are flat.
#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "loadgen/workload/table.h"
#include "model/target.h"
#include "store/import/foreign.h"

namespace tokenpace::imports {
namespace {

Json first_of(std::initializer_list<Json> places) {
  const auto* found =
      std::ranges::find_if(places, [](Json place) { return place.operator bool(); });
  return found == places.end() ? Json{} : *found;
}

Json at(Json json, std::initializer_list<std::string_view> path) {
  for (const std::string_view name : path) json = loadgen::member(json, name);
  return json;
}

// Nothing for one that was never sent.
std::optional<Record> record_of(Json request, std::string_view list, const Numbers& read) {
  const Json timings = at(request, {"info", "timings"});
  const auto unix_ms = [&](std::string_view name, std::initializer_list<Json> places) {
    const Json place = first_of(places);
    // The older layout has -1 for a time that never came.
    return place.dump().starts_with("-1") ? std::nullopt : read.amount(place, name, 1e3);
  };
  const auto start = unix_ms(
      "its start", {timings["request_start"], request["start_time"], request["request_start_time"],
                    list == "errored" ? timings["resolve_start"] : Json{}});
  if (!start && list == "incomplete") return std::nullopt;
  if (!start) throw read.error("it has no start time.");
  const auto since_start = [&](std::optional<double> ms) {
    return ms >= start ? std::optional(to_ms(time_at(*ms) - time_at(*start))) : std::nullopt;
  };
  const auto amount = [&](std::string_view name, double times = 1) {
    return read.amount(loadgen::member(request, name), name, times);
  };
  const auto count = [&](std::string_view name) {
    return read.count(loadgen::member(request, name), name);
  };

  Record record{.started_at = time_at(*start),
                .response_id = label_in(request["response_id"]),
                .ttft_ms = amount("time_to_first_token_ms"),
                .total_ms = since_start(unix_ms("its last token", {timings["last_token_iteration"],
                                                                   request["last_token_time"]})),
                .duration_ms = amount("request_latency", 1e3),
                .input_tokens = count("prompt_tokens"),
                .cached_tokens = count("cached_tokens"),
                .output_tokens = count("output_tokens")};
  record.cache = cache_state(record.input_tokens, record.cached_tokens);
  if (!record.duration_ms)
    record.duration_ms =
        since_start(unix_ms("its end", {request["request_end_time"], request["end_time"]}));
  if (list == "successful") {
    if (!record.duration_ms) throw read.error("it has no request_latency.");
    if (!record.total_ms) record.total_ms = record.duration_ms;
    if (!record.ttft_ms) record.ttft_ms = record.total_ms;
    if (record.output_tokens == 0) set_failure(record, "");
  } else if (list == "errored") {
    set_failure(record, first_of({at(request, {"info", "error"}), at(request, {"error", "message"}),
                                  request["error"]})
                            .text());
  } else {
    record.status = Status::cancelled;
  }
  const bool tells_reasoning =
      request.has("time_to_first_output_token_ms") && request["reasoning_output"];
  record.ttfo_ms = amount("time_to_first_output_token_ms");
  if (!record.ttfo_ms && !tells_reasoning) record.ttfo_ms = record.ttft_ms;
  // Its own time_per_output_token_ms includes the wait for the first.
  set_rate(record, amount("inter_token_latency_ms"));
  read.check(record);
  return record;
}

void read_conditions(Json benchmark, const Numbers& read, Conditions& conditions) {
  const Json backend = at(benchmark, {"config", "backend"});
  const Json worker = benchmark["worker"];
  if (const auto url = label_in(first_of({backend["target"], worker["backend_target"]})))
    conditions.target = without_credentials(*url);
  conditions.model = label_in(first_of({backend["model"], worker["backend_model"]}));
  const Json any_request = at(benchmark, {"requests", "successful"}).first();
  conditions.api = api_of(first_of({backend["request_format"], any_request["request_type"]}).text())
                       .value_or(conditions.api);
  conditions.stream = backend["stream"].value() != Value{false};

  const Json strategy =
      first_of({at(benchmark, {"config", "strategy"}), at(benchmark, {"args", "strategy"})});
  const std::string_view kind = first_of({strategy["type_"], strategy["kind"]}).text();
  if (kind == "synchronous") conditions.concurrency = 1;
  if (kind == "concurrent") conditions.concurrency = read.count(strategy["streams"], "streams");
  if (kind == "throughput")
    conditions.concurrency = read.count(strategy["max_concurrency"], "max_concurrency");
  if (kind != "constant" && kind != "poisson") return;
  conditions.rate = read.amount(strategy["rate"], "rate");
  conditions.arrivals = kind;
}

ForeignResult result_of(Json benchmark, std::size_t number, const loadgen::RowReader& rows) {
  ForeignResult result = result_by("GuideLLM");
  const Numbers whole{rows, fmt::format("benchmark {}", number)};
  read_conditions(benchmark, whole, result.info.conditions);
  std::int64_t listed = 0;
  bool has_ttfo = false;
  for (const std::string_view list : {"successful", "errored", "incomplete"}) {
    at(benchmark, {"requests", list}).for_each_item([&, place = 0](Json request) mutable {
      ++listed;
      has_ttfo = has_ttfo || request.has("time_to_first_output_token_ms");
      const Numbers read{rows, fmt::format("{}, {} request {}", whole.place, list, ++place)};
      if (auto record = record_of(request, list, read))
        result.records.push_back(std::move(*record));
    });
  }

  const Json totals =
      first_of({at(benchmark, {"metrics", "request_totals"}), benchmark["request_totals"]});
  if (const auto sent = totals["total"].count(); sent > listed) {
    result.info.conditions.sampled = true;
    result.note(
        "sampled",
        fmt::format(
            "GuideLLM kept {} of its {}, of which {} failed, so there is no throughput and no "
            "verdict. Have it keep every request.",
            format_count(listed), count_of(*sent, "request"),
            format_count(totals["errored"].count().value_or(0))));
  }
  if (!has_ttfo && listed > 0) note_missing_ttfo(result);
  result.note(
      "not_converted",
      "GuideLLM keeps no times between tokens, so the longest gap is unknown. Its own lateness in "
      "sending is in none of the times.");
  return result;
}

}  // namespace

ForeignRun read_guidellm(Json document, const loadgen::RowReader& rows) {
  ForeignRun run{.source = "guidellm"};
  loadgen::member(document, "benchmarks").for_each_item([&](Json benchmark) {
    run.results.push_back(result_of(benchmark, run.results.size() + 1, rows));
  });
  if (std::ranges::any_of(run.results,
                          [](const ForeignResult& result) { return !result.records.empty(); }))
    return run;
  throw rows.error("this report of GuideLLM's lists no requests.",
                   "Run it again, and have it keep every request.");
}

}  // namespace tokenpace::imports
