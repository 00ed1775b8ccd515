#include "results/render/json_report.h"

#include <fmt/format.h>

#include "base/json_writer.h"
#include "base/lists.h"
#include "model/source.h"
#include "results/render/headline.h"
#include "results/render/json_parts.h"
#include "results/render/trials.h"
#include "results/render/wording.h"
#include "results/summary/capacity.h"
#include "results/summary/warm_gain.h"

namespace tokenpace::results {
namespace {

void write_clause(JsonWriter& json, const ClauseVerdict& judged, std::optional<double> observed) {
  const Clause& clause = judged.clause;
  json.begin_object().text("clause", clause_text(clause)).field("metric", clause.metric);
  json.field("percentile", clause.percentile);
  json.field("limit", clause.metric == Metric::success ? Value{} : clause.limit);
  json.field("observed", tidy(observed));
  json.field("verdict", judged.verdict).field("requests", judged.requests);
  json.field("misses", judged.misses)
      .field("untimed", judged.untimed)
      .field("cluster_size", tidy(judged.cluster_size));
  json.field("stalls", judged.stalls.count)
      .field("hidden_misses", tidy(judged.stalls.hidden_misses));
  json.field("requests_needed", judged.requests_needed).end_object();
}

void write_verdict(JsonWriter& json, const ResultSummary& result) {
  if (!result.judgement) {
    for (const char* name : {"verdict", "sentence", "deciding_clause", "requests_needed",
                             "period_s", "stall_probes"}) {
      json.key(name).value({});
    }
    json.key("clauses").raw("[]");
    return;
  }
  const Judgement& judgement = *result.judgement;
  json.field("verdict", judgement.verdict).text("sentence", verdict_sentence(result));
  json.text("deciding_clause", clause_text(judgement.clauses[judgement.deciding].clause));
  json.field("period_s", tidy(result.period_s));
  json.object_or_null("stall_probes", judgement.probes, [&](const ClauseVerdict& probes) {
    const ProbeFindings& found = judgement.probe_findings;
    json.field("verdict", judgement.probes_verdict());
    json.field("requests", probes.requests).field("misses", probes.misses);
    json.field("stalls", found.stalls).field("longest_stall_ms", tidy(found.longest_ms));
  });
  json.field("requests_needed", judgement.requests_needed).key("clauses").begin_array();
  for (std::size_t i = 0; i < judgement.clauses.size(); ++i) {
    write_clause(json, judgement.clauses[i], result.observed[i]);
  }
  json.end_array();
}

void write_result(JsonWriter& json, const ResultSummary& result) {
  json.field("result", result.info.index);
  if (const auto& slice = result.info.slice) {
    json.key("slice").members(slice->keys);
    json.texts("runs", slice->runs).texts("mixed", slice->mixed);
  }
  json.key("conditions").raw(to_json(result.info.conditions)).field("ending", result.info.ending);
  json.field("partial", result.info.ending == StopReason::partial);
  json.field("requests", result.requests).field("failed", result.failed);
  json.field("unfinished", result.unfinished).field("too_few", result.too_few);
  json.field("cancelled", result.cancelled).field("duration_s", tidy(result.duration_s));
  json.field("requests_per_s", tidy(result.requests_per_s));
  json.field("output_tokens_per_s", tidy(result.output_tokens_per_s));
  json.field("goodput_per_s", tidy(result.goodput_per_s));
  json.field("rtt_ms", result.rtt_ms).field("listing_ms", result.info.probes.listing_ms);
  json.field("sent_per_s", tidy(result.sent_per_s));
  json.field("backlog_ms_per_s", tidy(result.backlog_ms_per_s));
  json.field("streaming_saves_ms", tidy(result.streaming_saves_ms));
  json.field("cost_usd", tidy_usd(result.cost_usd())).field("over_http2", result.over_http2);
  json.field("known_cost_usd", tidy_usd(result.known_cost_usd));
  json.key("probes").raw(fields_json(result.info.probes));
  write_verdict(json, result);
  json.key("warnings").raw(to_json(result.warnings));
  json.objects("failures", result.failures, [&](const Failure& failure) {
    json.field("status", failure.status).field("http_status", failure.http_status);
    json.field("count", failure.count)
        .field("quota", failure.quota)
        .field("stage", failure.stage)
        .text("message", failure.message);
  });
  write_stage_shares(json, result.stages);
  ResultSummary::distributions(
      result, [&](std::string_view name, const Distribution& figures, auto /*figure*/) {
        write_distribution(json.key(name), figures);
      });
  for (const auto& [name, figures] : {std::pair{"hit_ttft_ms", &result.hit_ttft_ms},
                                      {"miss_ttft_ms", &result.miss_ttft_ms},
                                      {"dns_ms", &result.dns_ms},
                                      {"connect_ms", &result.connect_ms},
                                      {"tls_ms", &result.tls_ms},
                                      {"send_lag_ms", &result.send_lag_ms},
                                      {"cap_wait_ms", &result.cap_wait_ms}}) {
    write_distribution(json.key(name), *figures);
  }
}

void write_bracket(JsonWriter& json, const Bracket& bracket, const RunSummary& summary) {
  json.field("passed", bracket.passed).field("failed", bracket.failed);
  json.field("undecided", bracket.undecided).field("confirmed", bracket.confirmed);
  json.objects("points", bracket.points, [&](const CapacityPoint& point) {
    const ResultSummary& result = summary.results[point.result];
    json.field("load", point.load).field("verdict", point.verdict);
    json.field("confirming", point.confirming)
        .field("result", result.info.index)
        .field("requests", result.requests);
    json.field("goodput_per_s", tidy(result.goodput_per_s));
    json.field("backlog", result.backlog_ms_per_s.has_value());
  });
}

void write_capacity(JsonWriter& json, const Capacity& capacity, const RunSummary& summary) {
  json.begin_object()
      .text("target", capacity.conditions.target)
      .field("series", capacity.conditions.series);
  const char* unless_replayed = capacity.by_rate() ? "rate" : "concurrency";
  json.text("mode", capacity.conditions.trace ? "speed" : unless_replayed);
  write_bracket(json, capacity.as_budgeted, summary);
  write_bracket(json.key("p99").begin_object(), capacity.at_p99, summary);
  json.end_object().end_object();
}

void write_comparisons(JsonWriter& json, const RunSummary& summary) {
  if (const std::vector<Capacity> capacities = capacities_in(summary.results);
      !capacities.empty()) {
    write_capacity(json.key("capacity"), capacities.front(), summary);
    json.key("capacities").begin_array();
    for (const Capacity& capacity : capacities) write_capacity(json, capacity, summary);
    json.end_array();
  }
  json.objects("warm_gains", warm_gains_in(summary.results), [&](const WarmGain& gain) {
    const ResultInfo& info = summary.results[gain.result].info;
    json.field("result", info.index).text("target", info.conditions.target);
    json.field("input_tokens", info.conditions.input_tokens);
    json.field("cold_ttft_ms", tidy(gain.cold_ttft_ms))
        .field("warm_ttft_ms", tidy(gain.warm_ttft_ms));
    json.field("speedup", tidy(gain.speedup()))
        .text("from", gain.from_results ? "results" : "priming");
    json.field("clear", gain.clear).field("hits_confirmed", gain.hits_confirmed);
  });
}

}  // namespace

void write_stage_shares(JsonWriter& json, const std::optional<StageShares>& shares) {
  for (const auto& [name, figure] :
       {std::pair{"stages_ms", &StageShare::mean_ms}, {"tail_stages_ms", &StageShare::tail_ms}}) {
    json.object_or_null(name, shares, [&, ms = figure](const StageShares& all) {
      for (const StageShare& share : all.stages) json.field(share.name, tidy(share.*ms));
    });
  }
}

void write_distribution(JsonWriter& json, const Distribution& figures) {
  const auto figure = [&](std::string_view name, double value) {
    json.field(name, figures.n > 0 ? tidy(value) : Value{});
  };
  json.begin_object().field("n", figures.n);
  for (const int percent : Distribution::percents) {
    figure(fmt::format("p{}", percent), figures.at(percent).value);
  }
  figure("mean", figures.mean);
  figure("min", figures.min);
  figure("max", figures.max);
  json.key("intervals").begin_object();
  for (const int percent : Distribution::percents) {
    write_interval(json.key(fmt::format("p{}", percent)), figures.at(percent).interval);
  }
  json.end_object().end_object();
}

void write_results(JsonWriter& json, const std::vector<ResultSummary>& results) {
  json.objects("results", results,
               [&](const ResultSummary& result) { write_result(json, result); });
}

void write_tasks(JsonWriter& json, std::span<const Waterfall> tasks) {
  json.objects("tasks", tasks, [&](const Waterfall& task) {
    json.fields(task).objects("stages", task.stages,
                              [&](const Stage& stage) { json.fields(stage); });
  });
}

std::string render_json(const RunSummary& summary) {
  JsonOutput json;
  const auto of_run = [&](Value value) {
    return summary.run.id.empty() ? Value{} : std::move(value);
  };
  json.field("run", of_run(summary.run.id));
  json.field("source", of_run(summary.run.source))
      .field("started_at", of_run(to_value(summary.run.started_at)));
  if (const auto& selection = summary.selection) {
    json.key("runs").begin_array();
    for (const Run& run : selection->runs) json.string(run.id);
    json.end_array().texts("by", selection->by).texts("where", selection->where);
    json.field("since", selection->since).field("until", selection->until);
  }
  if (summary.selection || summary.has_traces()) {
    std::vector<Warning> warnings = summary.unanswered;
    if (summary.selection) append_all(warnings, summary.selection->warnings);
    json.key("warnings").raw(to_json(warnings));
  }
  if (summary.has_traces()) json.text("sentence", join(headline_of(summary).sentences, " "));
  json.key("tags").raw(to_json(summary.run.tags)).field("verdict", summary.verdict());
  json.field("cost_usd", tidy_usd(summary.cost_usd()));
  json.field("known_cost_usd", tidy_usd(summary.known_cost_usd()));
  write_comparisons(json, summary);
  write_results(json, summary.results);
  if (!made_by(summary.run, Source::serve)) return json.finish();
  write_tasks(json, summary.tasks);
  if (!summary.selection)
    json.objects("savings", summary.savings, [&](const Saving& saving) { json.fields(saving); });
  if (!summary.agreement.empty()) write_agreement(json, summary.agreement);
  return json.finish();
}

}  // namespace tokenpace::results
