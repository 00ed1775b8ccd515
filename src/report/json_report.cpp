#include "report/json_report.h"

#include <fmt/format.h>

#include <cmath>

#include "core/json_writer.h"
#include "report/wording.h"

namespace tokenpace {
namespace {

// Drops the digits that only floating point made up.
Value tidy(std::optional<double> number) {
  return number ? Value{std::round(*number * 1e6) / 1e6} : Value{};
}

void write_distribution(JsonWriter& json, const Distribution& figures) {
  const auto figure = [&](std::string_view name, double value) {
    json.key(name).value(figures.n > 0 ? tidy(value) : Value{});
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
    const stats::Interval& interval = figures.at(percent).interval;
    json.key(fmt::format("p{}", percent));
    json.begin_array().value(tidy(interval.low)).value(tidy(interval.high)).end_array();
  }
  json.end_object().end_object();
}

void write_clause(JsonWriter& json, const ClauseVerdict& judged, std::optional<double> observed) {
  const Clause& clause = judged.clause;
  json.begin_object().text("clause", clause_text(clause)).field("metric", clause.metric);
  json.field("percentile", clause.percentile);
  json.key("limit").value(clause.metric == Metric::success ? Value{} : clause.limit);
  json.key("observed").value(tidy(observed));
  json.field("verdict", judged.verdict).field("requests", judged.requests);
  json.field("misses", judged.misses).key("cluster_size").value(tidy(judged.cluster_size));
  json.field("requests_needed", judged.requests_needed).end_object();
}

void write_verdict(JsonWriter& json, const ResultSummary& result) {
  if (!result.judgement) {
    for (const char* name : {"verdict", "sentence", "deciding_clause", "requests_needed"}) {
      json.key(name).value({});
    }
    json.key("clauses").raw("[]");
    return;
  }
  const Judgement& judgement = *result.judgement;
  json.field("verdict", judgement.verdict).text("sentence", verdict_sentence(result));
  json.text("deciding_clause", clause_text(judgement.clauses[judgement.deciding].clause));
  json.field("requests_needed", judgement.requests_needed).key("clauses").begin_array();
  for (std::size_t i = 0; i < judgement.clauses.size(); ++i) {
    write_clause(json, judgement.clauses[i], result.observed[i]);
  }
  json.end_array();
}

void write_result(JsonWriter& json, const ResultSummary& result) {
  json.begin_object().field("result", result.info.index);
  json.key("conditions").raw(to_json(result.info.conditions)).field("ending", result.info.ending);
  json.field("requests", result.requests).field("failed", result.failed);
  json.field("cancelled", result.cancelled).key("duration_s").value(tidy(result.duration_s));
  json.key("requests_per_s").value(tidy(result.requests_per_s));
  json.key("output_tokens_per_s").value(tidy(result.output_tokens_per_s));
  json.key("goodput_per_s").value(tidy(result.goodput_per_s));
  json.field("rtt_ms", result.rtt_ms).field("listing_ms", result.info.listing_ms);
  write_verdict(json, result);
  json.key("warnings").raw(to_json(result.warnings)).key("failures").begin_array();
  for (const Failure& failure : result.failures) {
    json.begin_object().field("status", failure.status).field("http_status", failure.http_status);
    json.field("count", failure.count).text("message", failure.message).end_object();
  }
  json.end_array();
  ResultSummary::distributions(
      result, [&](std::string_view name, const Distribution& figures, auto /*figure*/) {
        write_distribution(json.key(name), figures);
      });
  json.end_object();
}

}  // namespace

std::string render_json(const RunSummary& summary) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("schema").raw("1").text("run", summary.run.id);
  json.text("source", summary.run.source).field("started_at", summary.run.started_at);
  json.key("tags").raw(to_json(summary.run.tags)).field("verdict", summary.verdict());
  json.key("results").begin_array();
  for (const ResultSummary& result : summary.results) write_result(json, result);
  json.end_array().end_object();
  return out + '\n';
}

}  // namespace tokenpace
