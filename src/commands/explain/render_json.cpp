// The JSON output of `explain`.
#include "commands/explain/render.h"
#include "results/render/json_parts.h"

namespace tokenpace::explain {
namespace {

void write_parts(JsonWriter& json, const Split& split) {
  json.begin_object();
  for (std::size_t part = 0; part < split.parts_ms.size(); ++part) {
    json.key(name_of(static_cast<Part>(part))).value(results::tidy(split.parts_ms.at(part)));
  }
  json.end_object();
}

void write_advice(JsonWriter& json, const Advice& advice) {
  json.begin_object().text("code", advice.code).text("title", advice.title);
  json.key("saved_ms")
      .value(results::tidy(advice.saved_ms))
      .key("tail_saved_ms")
      .value(results::tidy(advice.tail_saved_ms));
  json.text("of", advice.after_first_output ? "total_ms" : "ttfo_ms").field("basis", advice.basis);
  json.key("when").value(advice.when.empty() ? Value{} : advice.when);
  json.text("evidence", advice.evidence).text("apply", advice.apply).key("route").begin_array();
  for (const auto& [line, note] : advice.route)
    json.begin_object().text("line", line).text("note", note).end_object();
  json.end_array().end_object();
}

void write_lists(JsonWriter& json, const Explanation& found) {
  json.key("advice").begin_array();
  for (const Advice& advice : found.advice) write_advice(json, advice);
  json.end_array().key("tail_drivers").begin_array();
  for (const TailDriver& driver : found.drivers) {
    json.begin_object().text("code", driver.code).text("description", driver.description);
    json.key("share_of_all")
        .value(results::tidy(driver.share_of_all))
        .key("share_of_tail")
        .value(results::tidy(driver.share_of_tail));
    json.key("extra_ms").value(results::tidy(driver.extra_ms)).end_object();
  }
  json.end_array().key("load_steps").begin_array();
  for (const LoadStep& step : found.steps) {
    json.begin_object()
        .field("concurrency", step.concurrency)
        .field("requests", step.requests)
        .field("failed", step.failed);
    json.key("ttfo_ms")
        .value(results::tidy(step.wait_ms))
        .key("queue_ms")
        .value(results::tidy(step.queue_ms));
    json.field("strained", step.strained).end_object();
  }
  json.end_array().key("limits").begin_array();
  for (const std::string& limit : found.limits) json.string(limit);
  json.end_array().key("explained_results").begin_array();
  for (const std::int64_t result : found.results) json.value(result);
  json.end_array();
}

}  // namespace

std::string render_explanation_json(const Explanation& found, const results::RunSummary& summary,
                                    const std::vector<Warning>& warnings) {
  std::string out;
  JsonWriter json(out);
  json.begin_object()
      .key("schema")
      .raw("1")
      .text("run", summary.run.id)
      .key("conditions")
      .raw(to_json(found.conditions));
  json.field("requests", found.mean.requests)
      .key("mean_ttfo_ms")
      .value(results::tidy(found.mean.wait_ms));
  write_parts(json.key("parts_ms"), found.mean);
  json.key("basis").begin_object();
  for (std::size_t index = 0; index < found.mean.bases.size(); ++index) {
    const auto part = static_cast<Part>(index);
    json.key(name_of(part))
        .value(found.mean.knows(part) ? to_value(found.mean.basis(part)) : Value{});
  }
  json.end_object().field("percentile", found.percent).field("tail_requests", found.tail.requests);
  json.key("tail_ttfo_ms").value(results::tidy(found.tail.wait_ms));
  write_parts(json.key("tail_parts_ms"), found.tail);
  json.key("generation_ms").value(results::tidy(found.generation_ms));
  json.key("prefill_us_per_token").value(results::tidy(found.prefill_us_per_token));
  json.key("prefill_is_linear")
      .value(found.curve ? Value{found.curve->ms_per_token_squared == 0 && found.curve->chunk == 0}
                         : Value{});
  json.key("new_connection_ms")
      .value(results::tidy(found.new_connection_ms))
      .key("proxy_ms")
      .value(results::tidy(found.proxy_ms));
  write_lists(json, found);
  json.key("warnings").raw(to_json(warnings));
  results::write_results(json, summary.results);
  json.end_object();
  return out + '\n';
}

}  // namespace tokenpace::explain
