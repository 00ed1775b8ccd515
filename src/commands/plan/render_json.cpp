// The JSON output of `plan`.
#include <fmt/format.h>

#include "base/lists.h"
#include "commands/plan/render.h"
#include "results/render/json_parts.h"

namespace tokenpace::plan {
namespace {

using results::tidy;

void write_changes(JsonWriter& json, const std::vector<Change>& with) {
  json.texts("with", map_to_vector(with, [](Change each) { return std::string(name_of(each)); }));
}

void write_needed(JsonWriter& json, const Needed& needed) {
  json.field("replicas_needed", needed.replicas);
  json.key("replicas_interval").begin_array();
  for (const auto& end : {needed.low, needed.high}) json.raw(end ? std::to_string(*end) : "null");
  json.end_array();
}

// An overloaded scenario's figures would only tell how long it was simulated for.
void write_figures(JsonWriter& json, const Forecast& forecast) {
  for (auto [name, figures] :
       {std::pair{"ttft_ms", forecast.ttft_ms}, {"total_ms", forecast.total_ms}}) {
    if (forecast.vague || forecast.overloaded) figures.n = 0;
    for (results::Percentile& each : figures.percentiles) {
      if (forecast.overloaded) each.interval.high.reset();
    }
    write_distribution(json.key(name), figures);
  }
}

void write_scenario(JsonWriter& json, const Plan& plan, const TargetPlan& target,
                    const Forecast& forecast) {
  const Scenario& scenario = forecast.scenario;
  json.text("target", target.target)
      .field("scale", scenario.scale)
      .field("replicas", scenario.replicas);
  write_changes(json, scenario.with);
  json.field("verdict", forecast.verdict).field("overloaded", forecast.overloaded);
  const auto cost_of = [&](double requests) {
    return results::tidy_usd(forecast.usd_per_request
                                 ? std::optional(requests * *forecast.usd_per_request)
                                 : std::nullopt);
  };
  json.field("cost_usd", cost_of(scenario.scale * static_cast<double>(plan.requests)))
      .field("cost_usd_per_1k", cost_of(1e3));
  for (const auto& [name, share] : {std::pair{"failed_share", forecast.failed_share},
                                    {"cached_share", forecast.cached_share},
                                    {"hit_share", forecast.hit_share},
                                    {"hedged_share", forecast.hedged_share}})
    json.field(name, tidy(forecast.total_ms.n > 0 ? std::optional(share) : std::nullopt));
  write_figures(json, forecast);
}

void write_model(JsonWriter& json, const ServerModel& model) {
  json.begin_object().field("requests", model.requests).field("fixed_ms", tidy(model.fixed_ms));
  json.field("prefill_ms_per_token", tidy(model.prefill_ms)).field("prefill", model.prefill);
  json.field("prefill_ms_per_prompt", tidy(model.prefill_ms_per_prompt));
  json.field("token_ms", tidy(model.token_ms))
      .field("token_ms_per_other", tidy(model.token_ms_per_other));
  json.field("batch_exponent", model.batch_exponent)
      .field("slots", model.slots)
      .field("memory_tokens", tidy(model.memory_tokens))
      .field("most_at_once", model.most_at_once);
  json.field("cache_tokens", tidy(model.knows_cache && std::isfinite(model.cache_tokens)
                                      ? std::optional(model.cache_tokens)
                                      : std::nullopt));
  json.objects("facts", facts_of(model), [&](const results::Fact& fact) {
    json.text("label", fact.label).text("text", fact.text);
  });
  json.end_object();
}

void write_target(JsonWriter& json, const TargetPlan& target) {
  json.text("target", target.target)
      .field("simulated", target.simulated)
      .field("trusted", target.trusted);
  json.key("model");
  target.model ? write_model(json, *target.model) : void(json.raw("null"));
  json.objects("needs", target.sizings, [&](const Sizing& sizing) {
    write_changes(json, sizing.with);
    write_needed(json, sizing.needed);
  });
  json.objects("checks", target.reproductions, [&](const Reproduction& each) {
    json.text("load", each.load).field("requests", each.requests).field("close", each.is_close());
    const auto side = [&](const char* name, const results::Distribution& ttft,
                          const results::Distribution& total) {
      write_distribution(json.key(name).begin_object().key("ttft_ms"), ttft);
      write_distribution(json.key("total_ms"), total);
      json.end_object();
    };
    side("measured", each.ttft_ms, each.total_ms);
    side("modelled", each.forecast.ttft_ms, each.forecast.total_ms);
  });
}

}  // namespace

std::string render_plan_json(const Plan& plan, const results::RunSummary& summary,
                             const std::vector<Warning>& warnings) {
  const TargetPlan& own = plan.targets.front();
  results::JsonOutput json;
  json.text("run", summary.run.id)
      .field("budget", plan.question.budget)
      .field("scale", plan.question.scale);
  json.objects("clauses", plan.clauses, [&](const Clause& clause) {
    json.field("metric", clause.metric).field("percentile", clause.percentile);
    json.field("limit",
               clause.metric == Metric::success ? std::nullopt : std::optional(clause.limit));
  });
  write_needed(json, plan.needed().value_or(Needed{}));
  json.field("headroom", tidy(own.headroom)).field("headroom_is_a_bound", own.headroom_is_a_bound);
  json.key("traffic")
      .begin_object()
      .field("route", plan.conditions.route)
      .field("requests", plan.requests)
      .field("played", plan.played);
  json.field("requests_per_s", tidy(plan.per_second))
      .field("users", plan.users)
      .field("replicas", plan.replicas)
      .end_object();
  json.key("scenarios").begin_array();
  for (const TargetPlan& target : plan.targets) {
    for (const Forecast& forecast : target.forecasts) {
      write_scenario(json.begin_object(), plan, target, forecast);
      json.end_object();
    }
  }
  json.end_array().objects("targets", plan.targets,
                           [&](const TargetPlan& target) { write_target(json, target); });
  json.texts("limits", plan.limits).key("warnings").raw(to_json(warnings));
  results::write_results(json, summary.results);
  return json.finish();
}

}  // namespace tokenpace::plan
