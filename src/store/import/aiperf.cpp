// AIPerf's profile_export.jsonl: a line for each request, and a unit beside each value.
#include <fmt/format.h>

#include <algorithm>

#include "loadgen/workload/table.h"
#include "store/import/foreign.h"
#include "store/import/ranges.h"

namespace tokenpace::imports {
namespace {

class Line {
 public:
  Line(Json json, const loadgen::RowReader& rows)
      : json_(json), metadata_(loadgen::member(json, "metadata")), read_{rows} {}

  [[nodiscard]] Record record() const {
    Record record{.warmup =
                      contains(loadgen::member(metadata_, "benchmark_phase").text(), "warmup") ||
                      loadgen::member(metadata_, "phase_kind").text() == "warmup"};
    const auto start = time("request_start_ns");
    if (!start) throw read_.error("this line has no metadata.request_start_ns.");
    record.started_at = *start;
    if (const auto end = time("request_end_ns"); end > start)
      record.duration_ms = to_ms(*end - *start);
    record.total_ms = ms("request_latency");
    if (!record.duration_ms) record.duration_ms = record.total_ms;
    record.ttft_ms = streamed() ? ms("time_to_first_token") : record.total_ms;
    record.ttfo_ms = has_ttfo() || reasoned() ? ms("time_to_first_output_token") : record.ttft_ms;
    add_counts(record);

    const Json error = loadgen::member(json_, "error");
    if (loadgen::member(metadata_, "was_cancelled").is_true()) {
      record.status = Status::cancelled;
    } else if (error) {
      set_failure(record,
                  error.is_string() ? std::string(error.text())
                                    : fmt::format("{}: {}", loadgen::member(error, "type").text(),
                                                  loadgen::member(error, "message").text()),
                  loadgen::member(error, "code").count());
    } else if (!record.total_ms) {
      if (record.ttft_ms)
        throw read_.error("this request has a first token and no error, but no request_latency.");
      set_failure(record, "");
    }
    read_.check(record);
    return record;
  }

  [[nodiscard]] bool streamed() const { return value("time_to_first_token").operator bool(); }
  [[nodiscard]] bool has_ttfo() const {
    return value("time_to_first_output_token").operator bool();
  }
  [[nodiscard]] bool has_usage() const { return count("usage_completion_tokens") > 0; }

 private:
  [[nodiscard]] bool reasoned() const { return count("reasoning_token_count") > 0; }
  [[nodiscard]] Json metric(std::string_view name) const {
    return loadgen::member(json_, "metrics")[name];
  }
  [[nodiscard]] Json value(std::string_view name) const {
    return loadgen::member(metric(name), "value");
  }
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view name) const {
    return read_.count(value(name), name);
  }
  [[nodiscard]] std::optional<double> ms(std::string_view name) const {
    return read_.amount(value(name), name, ms_in_unit(name));
  }

  [[nodiscard]] double ms_in_unit(std::string_view name) const {
    const std::string_view unit = loadgen::member(metric(name), "unit").text();
    if (!value(name) || unit == "ms") return 1;
    if (unit == "ns") return 1e-6;
    if (unit == "us") return 1e-3;
    if (unit == "s" || unit == "sec") return 1e3;
    throw read_.error(
        fmt::format("{} is in \"{}\", which is no unit of time.", name, printable(unit, 20)));
  }

  // Whole, since a double cannot hold these to the microsecond.
  [[nodiscard]] std::optional<WallTime> time(std::string_view name) const {
    const Json ns = loadgen::member(metadata_, name);
    if (std::int64_t whole = 0; from_value(ns.value(), whole) && whole >= 0) {
      const WallTime exact(WallTime::duration(whole / 1'000));
      if (in_range(name, exact)) return exact;
    }
    const auto unix_ms = read_.amount(ns, name, 1e-6);
    return unix_ms ? std::optional(time_at(*unix_ms)) : std::nullopt;
  }

  void add_counts(Record& record) const {
    const auto first_of =
        [&](std::initializer_list<std::string_view> names) -> std::optional<std::int64_t> {
      for (const std::string_view name : names) {
        if (const auto found = count(name); found > 0) return found;
      }
      return std::nullopt;
    };
    record.input_tokens = first_of({"usage_prompt_tokens", "input_sequence_length", "error_isl"});
    record.output_tokens = first_of({"usage_completion_tokens", "output_sequence_length"});
    record.reasoning_tokens = first_of({"usage_reasoning_tokens", "reasoning_token_count"});
    record.cached_tokens = count("usage_prompt_cache_read_tokens");
    record.cache = cache_state(record.input_tokens, record.cached_tokens);
    if (const auto reused = count("http_req_connection_reused"))
      record.connection = reused > 0 ? ConnectionUse::reused : ConnectionUse::opened;

    // Reasoning that the server counted and AIPerf never saw was not streamed.
    const std::int64_t streamed_tokens =
        record.output_tokens.value_or(0) - (reasoned() ? 0 : record.reasoning_tokens.value_or(0));
    set_gaps(record, read_.amounts(value("inter_chunk_latency"), "inter_chunk_latency",
                                   ms_in_unit("inter_chunk_latency")));
    set_rate(record, has_usage() ? tpot_over(record, streamed_tokens) : ms("inter_token_latency"));
  }

  Json json_, metadata_;
  Numbers read_;
};

}  // namespace

ForeignRun read_aiperf(Json first, loadgen::RowReader& rows) {
  ForeignResult result = result_by("AIPerf");
  bool streamed = false;
  bool has_ttfo = false;
  bool has_usage = false;
  for (std::optional<Json> json = first; json; json = rows.next_json()) {
    const Line line(*json, rows);
    result.records.push_back(line.record());
    streamed = streamed || line.streamed();
    has_ttfo = has_ttfo || line.has_ttfo();
    has_usage = has_usage || line.has_usage();
  }
  result.info.conditions.stream =
      streamed || std::ranges::count(result.records, Status::ok, &Record::status) == 0;
  if (streamed && !has_ttfo) note_missing_ttfo(result);
  result.note("not_converted",
              std::string("This file of AIPerf's names no target, model or load.") +
                  (has_usage ? ""
                             : " Its token counts, and so its rates, are by AIPerf's tokenizer and "
                               "not the server's."));
  return {"aiperf", {std::move(result)}};
}

}  // namespace tokenpace::imports
