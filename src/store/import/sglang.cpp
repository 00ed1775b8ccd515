// What `python -m sglang.bench_serving --output-details` appends to its file, a line for each run.
#include <fmt/format.h>

#include "base/text.h"
#include "loadgen/workload/table.h"
#include "model/warning_code.h"
#include "store/import/request_arrays.h"

namespace tokenpace::imports {
namespace {

void read_sglang_conditions(Json document, const Numbers& read, std::size_t requests,
                            Conditions& conditions) {
  const Json server = loadgen::member(document, "server_info");
  conditions.model = label_in(server["served_model_name"]);
  if (!conditions.model) conditions.model = label_in(server["model_path"]);
  conditions.target =
      label_in(loadgen::member(document, "tag")).value_or(conditions.model.value_or("sglang"));
  const std::string_view backend = loadgen::member(document, "backend").text();
  conditions.api =
      api_of(backend == "sglang-oai" ? "completions" : backend).value_or(conditions.api);
  conditions.concurrency =
      read.count(loadgen::member(document, "max_concurrency"), "max_concurrency");
  conditions.max_requests = requests;
  conditions.undated = true;
  const Json rate = loadgen::member(document, "request_rate");
  if (rate.text() == "trace") {
    conditions.trace = label_in(loadgen::member(document, "dataset_name")).value_or("trace");
    return;
  }
  if (!lower(rate.text()).starts_with("inf")) conditions.rate = read.amount(rate, "request_rate");
  if (conditions.rate) conditions.arrivals = "poisson";
  if (!conditions.rate && !conditions.concurrency) conditions.concurrency = requests;
}

}  // namespace

ForeignRun read_sglang(Json document, const loadgen::RowReader& rows) {
  std::vector<ListedRequest> requests = listed_requests(document, rows);
  if (requests.empty()) {
    throw rows.error(
        "this result of SGLang's benchmark is only a summary: it holds no requests.",
        "Run sglang.bench_serving again with --output-details and a new --output-file.");
  }
  ForeignResult result = result_by("SGLang");
  Conditions& conditions = result.info.conditions;
  const Numbers read{rows};
  read_sglang_conditions(document, read, requests.size(), conditions);
  result.info.probes.reported_duration_ms =
      read.amount(loadgen::member(document, "duration"), "duration", 1e3);
  for (ListedRequest& request : requests) {
    Record& record = request.record;
    record.ttfo_ms = record.ttft_ms;
    set_gaps(record, request.gaps_ms);
    set_rate(record, tpot_over(record, record.output_tokens));
    Numbers{rows, fmt::format("request {}", result.records.size() + 1)}.check(record);
    result.records.push_back(std::move(record));
  }
  note_missing_ttfo(result);
  result.note("not_converted",
              "SGLang's file has no date and no start times, so every request is dated 1970. Its "
              "input counts may lack the chat template, its output counts are those asked for "
              "where the server gave none, and it records nothing of the cache or the connection.");
  if ((conditions.rate || conditions.trace) && conditions.concurrency) {
    result.note(code_text(WarningCode::cap_wait_missing),
                "This file leaves out the wait for SGLang's concurrency cap, which tokenpace "
                "counts. If the cap was reached, every time here is too short.");
  }
  return {"sglang", {std::move(result)}};
}

}  // namespace tokenpace::imports
