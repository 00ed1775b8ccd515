// The JSON output of `explain`.
#include "commands/explain/blame_wording.h"
#include "commands/explain/input_size.h"
#include "commands/explain/render.h"
#include "results/render/json_parts.h"

namespace tokenpace::explain {
namespace {

using results::tidy;

// Few calls have the parts that follow `other`, so they are not listed as unknown.
bool is_listed(Part part, const Split& split) { return part <= Part::other || split.knows(part); }

void write_parts(JsonWriter& json, const Split& split) {
  json.begin_object();
  for (const Part part : all_parts) {
    if (is_listed(part, split))
      json.key(name_of(part)).value(split.knows(part) ? tidy(split.ms(part)) : Value{});
  }
  json.end_object();
}

void write_bases(JsonWriter& json, const Split& split) {
  json.begin_object();
  for (const Part part : all_parts) {
    if (is_listed(part, split))
      json.key(name_of(part)).value(split.knows(part) ? to_value(split.basis(part)) : Value{});
  }
  json.end_object();
}

void write_blame(JsonWriter& json, const std::string& prefix,
                 const std::vector<std::string>& names) {
  json.field(prefix + "blamed_stage", names.size() == 1 ? Value{names.front()} : Value{});
  json.texts(prefix + "tied_stages", names.size() > 1 ? names : std::vector<std::string>{});
}

void write_tail_parts(JsonWriter& json, Split split, const Explanation& found) {
  if (!found.knows_tail()) split.parts_ms = {};
  write_parts(json.key("tail_parts_ms"), split);
}

void write_stages(JsonWriter& json, const Explanation& found) {
  const StageBlame blame = found.stages.value_or(StageBlame{});
  const auto write_times = [&](std::string_view name, const auto& all, bool known, auto figure) {
    json.object_or_null(name, known ? std::optional(&all) : std::nullopt, [&](const auto* times) {
      for (const auto& time : *times) json.field(time.name, tidy(time.*figure));
    });
  };
  const bool staged = found.stages.has_value();
  write_times("stages_ms", blame.shares.stages, staged, &results::StageShare::mean_ms);
  write_times("tail_stages_ms", blame.shares.stages, staged && found.knows_tail(),
              &results::StageShare::tail_ms);
  write_blame(json, "", found.blamed_for_the_mean());
  write_blame(json, "tail_", blame.for_the_tail);
  json.field("unfinished", blame.unfinished);
  json.field("timed_out", found.timed_out);
  json.field("bias", found.knows_tail() ? Value{} : to_value(found.bias));
  json.objects("stage_parts", blame.parts, [&](const StageParts& parts) {
    json.text("stage", parts.name).text("api", parts.api);
    write_parts(json.key("parts_ms"), parts.mean);
    write_tail_parts(json, parts.tail, found);
    write_bases(json.key("basis"), parts.mean);
  });
  json.objects("stage_spans", blame.spans, [&](const StageSpans& spans) {
    json.text("stage", spans.name);
    write_times("spans_ms", spans.times, true, &StageSpans::Time::mean_ms);
    write_times("tail_spans_ms", spans.times, found.knows_tail(), &StageSpans::Time::tail_ms);
  });
  json.key("failed_stages").begin_object();
  for (const auto& [stage, count] : blame.failed) json.field(stage, count);
  json.end_object();
}

void write_advice(JsonWriter& json, const Advice& advice, std::string_view wait) {
  json.text("code", advice.code).text("title", advice.title);
  json.field("stage", advice.stage.empty() ? Value{} : advice.stage);
  json.field("saved_ms", tidy(advice.saved_ms)).field("tail_saved_ms", tidy(advice.tail_saved_ms));
  json.field("share_of_all", tidy(advice.share)).field("share_of_tail", tidy(advice.tail_share));
  json.text("of", advice.after_first_output ? "total_ms" : wait).field("basis", advice.basis);
  json.field("when", advice.when.empty() ? Value{} : advice.when);
  json.text("evidence", advice.evidence).text("apply", advice.apply);
  json.objects("route", advice.route, [&](const RouteLine& each) {
    json.text("line", each.line).text("note", each.note);
  });
}

void write_lists(JsonWriter& json, const Explanation& found) {
  json.objects("advice", found.advice, [&](const Advice& advice) {
    write_advice(json, advice, found.of_tasks() ? "task_ms" : "ttfo_ms");
  });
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

void write_explanation(JsonWriter& json, const Explanation& found) {
  json.key("conditions").raw(to_json(found.conditions));
  json.field("requests", found.mean.requests).field("mean_ttfo_ms", tidy(found.mean.wait_ms));
  write_parts(json.key("parts_ms"), found.mean);
  write_bases(json.key("basis"), found.mean);
  json.field("percentile", found.percent).field("tail_requests", found.tail.requests);
  json.field("tail_ttfo_ms", found.knows_tail() ? tidy(found.tail.wait_ms) : Value{});
  write_tail_parts(json, found.tail, found);
  write_stages(json, found);
  json.field("generation_ms", tidy(found.generation_ms));
  const bool in_tokens = input_unit(found.conditions.operation()) == "token";
  json.field("prefill_us_per_token", in_tokens ? tidy(found.prefill_us_per_unit) : Value{});
  json.field("prefill_is_linear",
             found.curve ? Value{found.curve->ms_per_token_squared == 0 && found.curve->chunk == 0}
                         : Value{});
  json.field("new_connection_ms", tidy(found.new_connection_ms))
      .field("proxy_ms", tidy(found.proxy_ms));
  write_lists(json, found);
}

}  // namespace

std::string render_explanation_json(std::span<const Explanation> all,
                                    std::span<const OtherGroup> others,
                                    const results::RunSummary& summary,
                                    const std::vector<Warning>& warnings) {
  results::JsonOutput json;
  json.text("run", summary.run.id);
  write_explanation(json, all.front());
  json.objects("groups", all.first(all.front().label.empty() ? 0 : all.size()),
               [&](const Explanation& found) {
                 json.text("label", found.label).text("kind", found.conditions.target);
                 json.key("slice").members(found.keys);
                 json.texts("findings", blame_sentences(found));
                 write_explanation(json, found);
               });
  json.objects("other_groups", others, [&](const OtherGroup& other) {
    json.text("label", other.label).text("kind", other.kind);
    json.field("requests", other.tasks).field("mean_ms", tidy(other.mean_ms));
  });
  json.key("warnings").raw(to_json(warnings));
  results::write_results(json, summary.results);
  return json.finish();
}

}  // namespace tokenpace::explain
