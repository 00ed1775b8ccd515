#include "store/import/results_file.h"

#include "loadgen/workload/table.h"
#include "store/import/foreign.h"
#include "store/import/langfuse_file.h"
#include "store/import/otlp_file.h"
#include "store/import/own_export.h"

namespace tokenpace::imports {
namespace {

// These tools write a whole benchmark as one value.
constexpr std::size_t largest_document = std::size_t{2} << 30U;

// False where the file is not another tool's.
bool read_foreign(const InputFile& file, store::Database& into,
                  const std::vector<std::string>& attributes) {
  if (read_otlp_protobuf_file(file, attributes, into)) return true;
  if (loadgen::detect_layout(file, {"run"}, 1).kind != loadgen::Layout::Kind::json)
    return read_langfuse_file(file, {}, attributes, into);
  loadgen::RowReader rows(file, {.max_row_bytes = largest_document, .python_numbers = true});
  std::optional<Json> value = rows.next_json();
  if (!value || loadgen::member(*value, "conditions")) return false;

  if (loadgen::member(loadgen::member(*value, "metadata"), "request_start_ns")) {
    save_foreign(read_aiperf(*value, rows), into);
  } else if (loadgen::member(*value, "benchmarks").is_array()) {
    for (; value; value = rows.next_json()) save_foreign(read_guidellm(*value, rows), into);
  } else if (loadgen::member(*value, "total_output_tokens_retokenized")) {
    for (; value; value = rows.next_json()) save_foreign(read_sglang(*value, rows), into);
  } else if (loadgen::member(*value, "ttfts") || loadgen::member(*value, "total_input_tokens")) {
    for (; value; value = rows.next_json()) save_foreign(read_vllm(*value, rows), into);
  } else if (loadgen::member(*value, "input_config") || loadgen::member(*value, "aiperf_version")) {
    throw rows.error("this is AIPerf's summary, which holds no requests.",
                     "Give profile_export.jsonl from the same folder.");
  } else if (loadgen::member(*value, "schema") && loadgen::member(*value, "results")) {
    throw rows.error("this is a summary that --json printed, which holds no requests.",
                     "Give the file that --records or tokenpace runs export wrote.");
  } else {
    return read_otlp_json_file(file, *value, rows, attributes, into) ||
           read_langfuse_file(file, *value, attributes, into);
  }
  return true;
}

}  // namespace

bool holds_tasks(const InputFile& file) {
  if (is_otlp(file, {})) return true;
  if (loadgen::detect_layout(file, {"run"}, 1).kind != loadgen::Layout::Kind::json)
    return has_langfuse_observations(file, {}) || is_export_of_tasks(file);
  loadgen::RowReader rows(file, {.max_row_bytes = largest_document, .python_numbers = true});
  const Json first = rows.next_json().value_or(Json{});
  if (loadgen::member(first, "conditions")) return is_export_of_tasks(file);
  return first && (is_otlp(file, first) || has_langfuse_observations(file, first));
}

void read_results(const InputFile& file, store::Database& into,
                  const std::vector<std::string>& attributes) {
  if (!read_foreign(file, into, attributes)) read_own_export(file, into);
}

std::unique_ptr<store::Database> read_results_file(const std::string& path,
                                                   const std::vector<std::string>& attributes) {
  const InputFile file(path);
  auto store = store::Database::temporary();
  store->transaction([&] { read_results(file, *store, attributes); });
  return store;
}

}  // namespace tokenpace::imports
