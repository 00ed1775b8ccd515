#pragma once
// What the commands' JSON has in common.
#include <cmath>
#include <optional>

#include "base/json_writer.h"
#include "base/units.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

// These drop the digits that only floating point made up.
inline Value tidy(std::optional<double> number) {
  return number ? Value{to_millionths(*number)} : Value{};
}

inline Value tidy_usd(std::optional<double> usd) {
  return usd ? Value{std::round(*usd * 1e12) / 1e12} : Value{};
}

inline void write_interval(JsonWriter& json, const stats::Interval& interval) {
  json.begin_array().value(tidy(interval.low)).value(tidy(interval.high)).end_array();
}

void write_distribution(JsonWriter& json, const Distribution& figures);

// The object that a command prints for --json. It opens with the version of the schema.
class JsonOutput : public JsonWriter {
 public:
  JsonOutput() : JsonWriter(text_) { begin_object().key("schema").raw("1"); }
  JsonOutput(const JsonOutput&) = delete;
  JsonOutput& operator=(const JsonOutput&) = delete;

  std::string finish() {
    end_object();
    return std::move(text_) + '\n';
  }

 private:
  std::string text_;
};

// The members `stages_ms` and `tail_stages_ms` of an open object.
void write_stage_shares(JsonWriter& json, const std::optional<StageShares>& shares);
// The `results` member of an open object.
void write_results(JsonWriter& json, const std::vector<ResultSummary>& results);

}  // namespace tokenpace::results
