#pragma once
// Other tools' results in our terms. docs/reference/import.md gives each conversion.

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "loadgen/workload/row_reader.h"
#include "store/database.h"

namespace tokenpace::imports {

struct ForeignResult {
  ResultInfo info;
  std::vector<Record> records;  // in any order, with no id

  void note(std::string code, std::string message) {
    info.notes.push_back({std::move(code), std::move(message)});
  }
};

struct ForeignRun {
  std::string source;
  std::vector<ForeignResult> results;
};

// Each takes the value that `rows` has just given. They throw Error.
ForeignRun read_vllm(Json document, const loadgen::RowReader& rows);
ForeignRun read_sglang(Json document, const loadgen::RowReader& rows);
ForeignRun read_guidellm(Json document, const loadgen::RowReader& rows);
ForeignRun read_aiperf(Json first, loadgen::RowReader& rows);  // and reads on to the end

// Its id comes from its requests, so the same results are always the same run.
void save_foreign(ForeignRun foreign, store::Database& into);

// The rest is what the readers share.

// A result of which nothing is known but the tool.
ForeignResult result_by(std::string tool);

// Reads numbers that must not be negative. Nothing stands for absent or null. Throws Error.
struct Numbers {
  const loadgen::RowReader& rows;
  std::string place;  // such as "request 12"

  [[nodiscard]] std::optional<double> amount(Json value, std::string_view name,
                                             double times = 1) const;
  [[nodiscard]] std::optional<std::int64_t> count(Json value, std::string_view name) const;
  [[nodiscard]] std::vector<double> amounts(Json list, std::string_view name, double times) const;
  void check(const Record& record) const;  // what was worked out from them
  [[nodiscard]] Error error(std::string_view cause) const;
};

std::optional<std::string> label_in(Json value);
std::optional<std::string> api_of(std::string_view backend_or_path);
WallTime time_at(double unix_ms);

// Sets the status that the words of a Python exception, or an HTTP status, stand for.
void set_failure(Record& record, std::string_view message,
                 std::optional<std::int64_t> http_status = {});
// From the times between events, and `ttft_ms`. Its tokens are spread over them.
void set_gaps(Record& record, const std::vector<double>& gaps_ms);
void set_rate(Record& record, std::optional<double> tpot_ms);
std::optional<double> tpot_over(const Record& record, std::optional<std::int64_t> tokens);

void note_missing_ttfo(ForeignResult& result);

}  // namespace tokenpace::imports
