// The JSON output of `explain`.
#include "commands/explain/render.h"
#include "results/render/json_parts.h"

namespace tokenpace::explain {
namespace {

using results::tidy;

void write_parts(JsonWriter& json, const Split& split) {
  json.begin_object();
  for (std::size_t part = 0; part < split.parts_ms.size(); ++part) {
    json.key(name_of(static_cast<Part>(part))).value(tidy(split.parts_ms.at(part)));
  }
  json.end_object();
}

void write_advice(JsonWriter& json, const Advice& advice) {
  json.text("code", advice.code).text("title", advice.title);
  json.field("saved_ms", tidy(advice.saved_ms)).field("tail_saved_ms", tidy(advice.tail_saved_ms));
  json.text("of", advice.after_first_output ? "total_ms" : "ttfo_ms").field("basis", advice.basis);
  json.field("when", advice.when.empty() ? Value{} : advice.when);
  json.text("evidence", advice.evidence).text("apply", advice.apply);
  json.objects("route", advice.route, [&](const RouteLine& each) {
    json.text("line", each.line).text("note", each.note);
  });
}

void write_lists(JsonWriter& json, const Explanation& found) {
  json.objects("advice", found.advice, [&](const Advice& advice) { write_advice(json, advice); });
  json.objects("tail_drivers", found.drivers, [&](const TailDriver& driver) {
    json.text("code", driver.code).text("description", driver.description);
    json.field("share_of_all", tidy(driver.share_of_all))
        .field("share_of_tail", tidy(driver.share_of_tail));
    json.field("extra_ms", tidy(driver.extra_ms));
  });
  json.objects("load_steps", found.steps, [&](const LoadStep& step) {
    json.field("concurrency", step.concurrency)
        .field("requests", step.requests)
        .field("failed", step.failed);
    json.field("ttfo_ms", tidy(step.wait_ms)).field("queue_ms", tidy(step.queue_ms));
    json.field("strained", step.strained);
  });
  json.texts("limits", found.limits);
  json.key("explained_results").begin_array();
  for (const std::int64_t result : found.results) json.value(result);
  json.end_array();
}

}  // namespace

std::string render_explanation_json(const Explanation& found, const results::RunSummary& summary,
                                    const std::vector<Warning>& warnings) {
  results::JsonOutput json;
  json.text("run", summary.run.id).key("conditions").raw(to_json(found.conditions));
  json.field("requests", found.mean.requests).field("mean_ttfo_ms", tidy(found.mean.wait_ms));
  write_parts(json.key("parts_ms"), found.mean);
  json.key("basis").begin_object();
  for (std::size_t index = 0; index < found.mean.bases.size(); ++index) {
    const auto part = static_cast<Part>(index);
    json.key(name_of(part))
        .value(found.mean.knows(part) ? to_value(found.mean.basis(part)) : Value{});
  }
  json.end_object().field("percentile", found.percent).field("tail_requests", found.tail.requests);
  json.field("tail_ttfo_ms", tidy(found.tail.wait_ms));
  write_parts(json.key("tail_parts_ms"), found.tail);
  json.field("generation_ms", tidy(found.generation_ms));
  json.field("prefill_us_per_token", tidy(found.prefill_us_per_token));
  json.field("prefill_is_linear",
             found.curve ? Value{found.curve->ms_per_token_squared == 0 && found.curve->chunk == 0}
                         : Value{});
  json.field("new_connection_ms", tidy(found.new_connection_ms))
      .field("proxy_ms", tidy(found.proxy_ms));
  write_lists(json, found);
  json.key("warnings").raw(to_json(warnings));
  results::write_results(json, summary.results);
  return json.finish();
}

}  // namespace tokenpace::explain
