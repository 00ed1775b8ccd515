// What `vllm bench serve --save-result --save-detailed` writes: parallel arrays, in seconds.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "loadgen/workload/table.h"
#include "model/warning_code.h"
#include "stats/percentile.h"
#include "store/import/request_arrays.h"

namespace tokenpace::imports {
namespace {

// An event with only a role stops vLLM's clock. It shows as more events than tokens, with a first
// gap unlike the rest.
std::optional<double> wait_behind_role(const std::vector<ListedRequest>& requests) {
  std::vector<double> first;
  std::vector<double> second;
  std::size_t whole = 0;
  for (const ListedRequest& request : requests) {
    if (request.record.status != Status::ok) continue;
    ++whole;
    if (request.gaps_ms.size() < 2 || std::ssize(request.gaps_ms) < request.record.output_tokens)
      continue;
    first.push_back(request.gaps_ms[0]);
    second.push_back(request.gaps_ms[1]);
  }
  if (2 * first.size() <= whole) return std::nullopt;
  const double wait = stats::median(first).value_or(0);
  return wait > (3 * stats::median(second).value_or(0)) + 5 ? std::optional(wait) : std::nullopt;
}

// Releases that write `latencies` skip such an event. In older ones, as many events as tokens leave
// no room for it.
bool may_have_timed_a_role(Json document, const std::vector<ListedRequest>& requests) {
  const bool current = loadgen::member(document, "latencies").is_array();
  std::size_t whole = 0;
  std::size_t doubtful = 0;
  for (const ListedRequest& request : requests) {
    if (request.record.status != Status::ok) continue;
    ++whole;
    const std::int64_t events = std::ssize(request.gaps_ms) + 1;
    const std::optional<std::int64_t> tokens = request.record.output_tokens;
    doubtful += events > tokens || (events < tokens && !current) ? 1 : 0;
  }
  return 2 * doubtful > whole;
}

// A ramp takes the place of `request_rate`, which the file still holds.
bool read_ramp(Json document, const Numbers& read, Conditions& conditions) {
  const auto strategy = label_in(loadgen::member(document, "ramp_up_strategy"));
  const auto from =
      read.amount(loadgen::member(document, "ramp_up_start_rps"), "ramp_up_start_rps");
  const auto to = read.amount(loadgen::member(document, "ramp_up_end_rps"), "ramp_up_end_rps");
  if (!strategy || !from || !to) return false;
  conditions.rate = (*from + *to) / 2;
  // Its rate steps by request and not by time, so the mean is the harmonic one.
  if (*from > 0 && *to > 0 && from != to) {
    const double log_ratio = std::log(*to / *from);
    conditions.rate =
        strategy == "linear" ? (*to - *from) / log_ratio : log_ratio / ((1 / *from) - (1 / *to));
  }
  conditions.rate = std::round(*conditions.rate * 100) / 100;
  conditions.arrivals = fmt::format("the mean of a{} {} ramp from {:g} to {:g}",
                                    strategy == "linear" ? "" : "n", *strategy, *from, *to);
  return true;
}

void read_conditions(Json document, const Numbers& read, std::size_t requests,
                     Conditions& conditions) {
  conditions.model = label_in(loadgen::member(document, "model_id"));
  conditions.target =
      label_in(loadgen::member(document, "label")).value_or(conditions.model.value_or("vllm"));
  const Json backend =
      loadgen::member(document, loadgen::member(document, "backend") ? "backend" : "endpoint_type");
  conditions.api = api_of(backend.text()).value_or(conditions.api);
  conditions.concurrency =
      read.count(loadgen::member(document, "max_concurrency"), "max_concurrency");
  conditions.max_requests = requests;
  if (read_ramp(document, read, conditions)) return;
  const Json rate = loadgen::member(document, "request_rate");
  if (!lower(rate.text()).starts_with("inf")) conditions.rate = read.amount(rate, "request_rate");
  if (!conditions.rate) {
    if (!conditions.concurrency) conditions.concurrency = requests;
    return;
  }
  const auto shape = loadgen::member(document, "burstiness").amount();
  if (shape) conditions.arrivals = shape == 1 ? "poisson" : fmt::format("gamma:{:g}", *shape);
}

// 20261225-081705, by the clock of the machine that ran it, when the benchmark had ended.
WallTime end_of(Json document) {
  const std::string_view date = loadgen::member(document, "date").text();
  if (date.size() != 15) return {};
  return parse_time(fmt::format("{}-{}-{}T{}:{}:{}.000000Z", date.substr(0, 4), date.substr(4, 2),
                                date.substr(6, 2), date.substr(9, 2), date.substr(11, 2),
                                date.substr(13, 2)))
      .value_or(WallTime{});
}

void add_to_times(Record& record, double ms) {
  for (std::optional<double>* time : {&record.ttft_ms, &record.total_ms, &record.duration_ms}) {
    if (*time) **time += ms;
  }
}

void add_notes(ForeignResult& result, std::optional<double> role_wait_ms, bool role_in_doubt,
               bool queue_known) {
  const Conditions& conditions = result.info.conditions;
  if (role_wait_ms) {
    result.note(
        "role_event",
        fmt::format(
            "This server opens with an event that has only a role, which vLLM took for the first "
            "token. The first token here is the next event, a median of {} later.",
            format_ms(*role_wait_ms)));
  } else if (role_in_doubt && conditions.api != "openai-completions") {
    result.note(code_text(WarningCode::first_token_in_doubt),
                "This vLLM may have counted an event with only a role as the first token, and the "
                "file does not say which "
                "events had text. Its times are kept, and may be early.");
  }
  note_missing_ttfo(result);
  result.note(
      "not_converted",
      std::string("vLLM's input counts may lack the chat template, its whole times run to the last "
                  "event and not the "
                  "last token, and it records nothing of the cache or the connection. ") +
          (conditions.undated ? "This file has no start times, so every request carries the run's. "
                              : "") +
          "Its date has no time zone, and is read as UTC.");
  if (conditions.rate && conditions.concurrency && !queue_known) {
    result.note(code_text(WarningCode::cap_wait_missing),
                "This file leaves out the wait for vLLM's concurrency cap, which tokenpace counts. "
                "If the cap was "
                "reached, every time here is too short.");
  }
}

}  // namespace

ForeignRun read_vllm(Json document, const loadgen::RowReader& rows) {
  std::vector<ListedRequest> requests = listed_requests(document, rows);
  if (requests.empty()) {
    throw rows.error("this result of vLLM's benchmark is only a summary: it holds no requests.",
                     "Run vllm bench serve again with --save-result --save-detailed.");
  }
  ForeignResult result = result_by("vLLM");
  Conditions& conditions = result.info.conditions;
  const Numbers read{rows};
  read_conditions(document, read, requests.size(), conditions);

  // A request that failed before it was sent has a start of 0.
  std::optional<double> first_ms;
  for (const ListedRequest& request : requests) {
    if (request.start_ms > 0)
      first_ms = std::min(request.start_ms, first_ms ? first_ms : request.start_ms);
  }
  const auto duration_ms = read.amount(loadgen::member(document, "duration"), "duration", 1e3);
  conditions.undated = !first_ms;
  if (conditions.undated) result.info.probes.reported_duration_ms = duration_ms;
  const double began_ms = std::max(
      static_cast<double>(end_of(document).time_since_epoch() / 1ms) - duration_ms.value_or(0),
      0.0);
  const auto role_wait_ms =
      conditions.api == "openai-completions" ? std::nullopt : wait_behind_role(requests);

  const bool role_in_doubt = may_have_timed_a_role(document, requests);

  for (ListedRequest& request : requests) {
    Record& record = request.record;
    if (role_wait_ms && record.ttft_ms && !request.gaps_ms.empty()) {
      *record.ttft_ms += request.gaps_ms.front();
      request.gaps_ms.erase(request.gaps_ms.begin());
    }
    // With no rate, the wait for the cap is only how a closed loop takes its turns.
    if (conditions.rate && conditions.concurrency) record.cap_wait_ms = request.queue_ms;
    add_to_times(record, record.cap_wait_ms.value_or(0));
    record.started_at = time_at(began_ms - record.cap_wait_ms.value_or(0) +
                                std::max(request.start_ms.value_or(0) - first_ms.value_or(0), 0.0));
    record.ttfo_ms = record.ttft_ms;
    set_gaps(record, request.gaps_ms);
    set_rate(record, tpot_over(record, record.output_tokens));
    Numbers{rows, fmt::format("request {}", result.records.size() + 1)}.check(record);
    result.records.push_back(std::move(record));
  }
  add_notes(result, role_wait_ms, role_in_doubt, requests.front().queue_ms.has_value());
  return {"vllm", {std::move(result)}};
}

}  // namespace tokenpace::imports
