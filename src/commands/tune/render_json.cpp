#include "commands/pick/render_candidates.h"
#include "commands/tune/render.h"
#include "commands/tune/wording.h"
#include "results/render/json_parts.h"

namespace tokenpace::tune {
namespace {

void write_effects(JsonWriter& json, const Effects& effects) {
  json.begin_object();
  for (const auto& [gauge, ratio] : effects) {
    json.key(name_of(gauge)).begin_object().key("ratio").value(results::tidy(ratio.value()));
    results::write_interval(json.key("interval"), ratio.interval);
    json.end_object();
  }
  json.end_object();
}

void write_standing(JsonWriter& json, const RankedVariant& standing, const Tuning& tuning) {
  const pick::Candidate& candidate = standing.candidate;
  const VariantResult& entrant = standing.entrant;
  json.begin_object().text("target", entrant.name).field("place", standing.place);
  json.key("settings").begin_object();
  for (const auto& [setting, option] : entrant.settings) json.text(setting, option);
  json.end_object().text("command", entrant.command);
  json.field("fate", entrant.fate).text("state", state_text(standing));
  json.key("verdict").value(entrant.fate == VariantOutcome::finalist ? to_value(candidate.verdict)
                                                                     : Value{});
  json.texts("reasons", reasons_for(standing, tuning));
  const Launch mishap = standing.mishap.value_or(Launch{});
  json.field("mishap", mishap.mishap).field("log", mishap.log).field("launches", standing.launches);
  json.key("result").value(candidate.measured ? Value{candidate.measured->info.index} : Value{});
  json.key("latency_ms")
      .value(results::tidy(candidate.latency_ms))
      .field("capacity", standing.capacity);
  json.key("cold_start_ms").value(results::tidy(standing.cold_start_ms));
  json.key("peak_mb").value(results::tidy(standing.peak_mb));
  pick::write_quality(json, candidate.quality);
  write_effects(json.key("effects"), standing.screened);
  write_effects(json.key("confirmed"), standing.confirmed);
  json.end_object();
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
  std::string out;
  JsonWriter json(out);
  const RankedVariant* winner = tuning.winner();
  json.begin_object().key("schema").raw("1").text("run", summary.run.id);
  json.field("finished", tuning.finished).field("reference", tuning.reference);
  json.key("winner").value(winner != nullptr ? Value{winner->name()} : Value{});
  json.key("command").value(winner != nullptr ? Value{winner->entrant.command} : Value{});
  json.field("clearly_better", tuning.clearly_better).texts("tied", tuning.tied);
  json.text("sentence", join(headline_of(tuning).sentences, " "));
  json.field("rank", tuning.rule.aim).field("goal", tuning.rule.goal());
  json.field("latency_metric", tuning.rule.latency_metric)
      .field("min_quality", tuning.rule.min_quality);
  for (const auto& [name, group] : {std::pair{"ranked", &tuning.ranked},
                                    {"undecided", &tuning.undecided},
                                    {"excluded", &tuning.excluded}}) {
    json.key(name).begin_array();
    for (const RankedVariant& each : *group) write_standing(json, each, tuning);
    json.end_array();
  }
  json.key("launches").begin_array();
  for (const Launch& launch : tuning.launches) {
    json.begin_object().fields(launch).key("figures").begin_object();
    for (const auto& [gauge, value] : launch.gauges)
      json.key(name_of(gauge)).value(results::tidy(value));
    json.end_object().end_object();
  }
  json.end_array().key("warnings").raw(to_json(tuning.warnings));
  results::write_results(json, summary.results);
  json.end_object();
  return out + '\n';
}

}  // namespace tokenpace::tune
