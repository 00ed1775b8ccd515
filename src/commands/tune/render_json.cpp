// The JSON output of `tune`.
#include "commands/pick/render_candidates.h"
#include "commands/tune/render.h"
#include "commands/tune/wording.h"
#include "results/render/json_parts.h"

namespace tokenpace::tune {
namespace {

using results::tidy;

void write_effects(JsonWriter& json, const Effects& effects) {
  json.begin_object();
  for (const auto& [launch_metric, ratio] : effects) {
    json.key(name_of(launch_metric)).begin_object().field("ratio", tidy(ratio.value()));
    results::write_interval(json.key("interval"), ratio.interval);
    json.end_object();
  }
  json.end_object();
}

void write_ranked(JsonWriter& json, const RankedVariant& ranked_variant, const Tuning& tuning) {
  const pick::Candidate& candidate = ranked_variant.candidate;
  const VariantResult& variant_result = ranked_variant.variant_result;
  json.text("target", variant_result.name).field("place", ranked_variant.place);
  json.key("settings").members(variant_result.settings).text("command", variant_result.command);
  json.field("fate", variant_result.outcome).text("state", state_text(ranked_variant));
  json.field("verdict", variant_result.outcome == VariantOutcome::finalist
                            ? to_value(candidate.verdict)
                            : Value{});
  json.texts("reasons", reasons_for(ranked_variant, tuning));
  const Launch failure = ranked_variant.failure.value_or(Launch{});
  json.field("mishap", failure.failure)
      .field("log", failure.log)
      .field("launches", ranked_variant.launches);
  json.field("result", candidate.measured ? Value{candidate.measured->info.index} : Value{});
  json.field("latency_ms", tidy(candidate.latency_ms)).field("capacity", ranked_variant.capacity);
  json.field("cold_start_ms", tidy(ranked_variant.cold_start_ms));
  json.field("peak_mb", tidy(ranked_variant.peak_mb));
  pick::write_quality(json, candidate.quality);
  write_effects(json.key("effects"), ranked_variant.screened);
  write_effects(json.key("confirmed"), ranked_variant.confirmed);
}

}  // namespace

results::RunSummary summary_of(const Tuning& tuning, const Run& run) {
  results::RunSummary summary{.run = run};
  for (const RankedVariant* each : tuning.all()) {
    if (each->candidate.measured) summary.results.push_back(*each->candidate.measured);
  }
  return summary;
}

std::string render_tuning_json(const Tuning& tuning, const results::RunSummary& summary) {
  results::JsonOutput json;
  const RankedVariant* winner = tuning.winner();
  json.text("run", summary.run.id);
  json.field("finished", tuning.finished).field("reference", tuning.reference);
  json.field("winner", winner != nullptr ? Value{winner->name()} : Value{});
  json.field("command", winner != nullptr ? Value{winner->variant_result.command} : Value{});
  json.field("clearly_better", tuning.clearly_better).texts("tied", tuning.tied);
  json.text("sentence", join(headline_of(tuning).sentences, " "));
  json.field("rank", tuning.rule.aim).field("goal", tuning.rule.goal());
  json.field("latency_metric", tuning.rule.latency_metric)
      .field("min_quality", tuning.rule.min_quality);
  for (const auto& [name, group] : {std::pair{"ranked", &tuning.ranked},
                                    {"undecided", &tuning.undecided},
                                    {"excluded", &tuning.excluded}}) {
    json.objects(name, *group,
                 [&](const RankedVariant& each) { write_ranked(json, each, tuning); });
  }
  json.objects("launches", tuning.launches, [&](const Launch& launch) {
    json.fields(launch).key("figures").begin_object();
    for (const auto& [launch_metric, value] : launch.launch_metrics)
      json.key(name_of(launch_metric)).value(tidy(value));
    json.end_object();
  });
  json.key("warnings").raw(to_json(tuning.warnings));
  results::write_results(json, summary.results);
  return json.finish();
}

}  // namespace tokenpace::tune
