#include "store/import/results_file.h"

#include "loadgen/workload/table.h"
#include "store/import/foreign.h"
#include "store/import/own_export.h"

namespace tokenpace {
namespace {

// These tools write a whole benchmark as one value.
constexpr std::size_t largest_document = std::size_t{2} << 30U;

// False where the file is not another tool's.
bool read_foreign(const InputFile& file, Database& into) {
  if (detect_layout(file, {"run"}, 1).kind != Layout::Kind::json) return false;
  RowReader rows(file, {.max_row_bytes = largest_document, .python_numbers = true});
  std::optional<Json> value = rows.next_json();
  if (!value || member(*value, "conditions")) return false;

  if (member(member(*value, "metadata"), "request_start_ns")) {
    save_foreign(read_aiperf(*value, rows), into);
  } else if (member(*value, "benchmarks").is_array()) {
    for (; value; value = rows.next_json()) save_foreign(read_guidellm(*value, rows), into);
  } else if (member(*value, "total_output_tokens_retokenized")) {
    for (; value; value = rows.next_json()) save_foreign(read_sglang(*value, rows), into);
  } else if (member(*value, "ttfts") || member(*value, "total_input_tokens")) {
    for (; value; value = rows.next_json()) save_foreign(read_vllm(*value, rows), into);
  } else if (member(*value, "input_config") || member(*value, "aiperf_version")) {
    throw rows.error("this is AIPerf's summary, which holds no requests.",
                     "Give profile_export.jsonl from the same folder.");
  } else if (member(*value, "schema") && member(*value, "results")) {
    throw rows.error("this is a summary that --json printed, which holds no requests.",
                     "Give the file that --records or tokenpace runs export wrote.");
  } else {
    return false;
  }
  return true;
}

}  // namespace

void read_results(const InputFile& file, Database& into) {
  if (!read_foreign(file, into)) read_own_export(file, into);
}

Database read_results_file(const std::string& path) {
  const InputFile file(path);
  Database store = Database::temporary();
  store.connection().write([&] { read_results(file, store); });
  return store;
}

}  // namespace tokenpace
