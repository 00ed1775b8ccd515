#include "results/render/page_views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/stage.h"
#include "results/render/json_parts.h"
#include "results/render/labels.h"
#include "results/render/shortfall.h"
#include "results/render/wording.h"
#include "results/summary/budget_split.h"
#include "results/summary/critical_path.h"
#include "results/summary/diagnosis.h"
#include "results/summary/findings.h"

namespace tokenpace::results {
namespace {

// Shared among a page's results, so that its size does not grow with them.
constexpr std::size_t most_dots = 3'000;

Value brief(std::optional<double> number) {
  return number ? Value{std::round(*number * 1e3) / 1e3} : Value{};
}

Value unix_ms(WallTime time) {
  return brief(static_cast<double>(time.time_since_epoch().count()) / 1e3);
}

void write_band(JsonWriter& json, const Band& band) {
  json.begin_array().value(band.n).value(brief(band.p50)).value(brief(band.p95)).end_array();
}

void write_periods(JsonWriter& json, const std::vector<Period>& periods) {
  json.begin_array();
  for (const Period& period : periods) {
    json.begin_array()
        .value(period.index)
        .value(period.requests)
        .value(period.failed)
        .value(period.missed);
    write_band(json, period.wait_ms);
    write_band(json, period.total_ms);
    write_band(json, period.tps);
    json.end_array();
  }
  json.end_array();
}

// Only as far into the tail as one request lies beyond.
void write_curves(JsonWriter& json, const ResultSummary& result) {
  json.begin_object();
  ResultSummary::distributions(
      result, [&](std::string_view name, const Distribution& figures, auto /*figure*/) {
        if (name.ends_with("_tokens")) return;
        json.key(name).begin_array();
        for (std::size_t i = 0; i < figures.curve.size() && figures.n > 0; ++i) {
          const double percent = Distribution::curve_percents.at(i);
          if (percent > 95 && static_cast<double>(figures.n) * (100 - percent) < 99.999) break;
          json.value(brief(figures.curve.at(i)));
        }
        json.end_array();
      });
  json.end_object();
}

void write_dots(JsonWriter& json, const std::vector<Sample>& dots, std::size_t most) {
  const std::size_t count = std::min(dots.size(), most);
  json.begin_array();
  for (std::size_t i = 0; i < count; ++i) {
    const Sample& dot = dots[dots.size() * i / count];
    if (dot.unfinished) continue;
    json.begin_array().value(unix_ms(dot.started_at)).value(to_value(dot.status));
    json.value(brief(dot.ttft_ms)).value(brief(dot.wait_ms())).value(brief(dot.total_ms));
    json.value(brief(dot.input_tokens))
        .value(to_value(dot.cache))
        .value(brief(dot.tps))
        .end_array();
  }
  json.end_array();
}

void write_requests(JsonWriter& json, const std::vector<Record>& records, std::size_t most,
                    bool timelines) {
  json.begin_array();
  for (const Record& record : std::span(records).first(std::min(most, records.size()))) {
    json.begin_object().field("id", record.id).field("at", unix_ms(record.started_at));
    json.field("status", record.status).field("error", record.error);
    json.field("ttft_ms", record.ttft_ms)
        .field("ttfo_ms", record.ttfo_ms)
        .field("total_ms", record.total_ms);
    json.field("duration_ms", record.duration_ms).field("max_gap_ms", record.max_gap_ms);
    json.field("input_tokens", record.input_tokens).field("output_tokens", record.output_tokens);
    json.key("marks").begin_array();
    for (const TokenMark& mark : parse_timeline(timelines ? record.timeline.value_or("") : ""))
      json.begin_array().value(brief(mark.ms)).value(brief(mark.tokens)).end_array();
    json.end_array().end_object();
  }
  json.end_array();
}

void write_slowest(JsonWriter& json, const Slowest::Lists& lists, std::size_t results) {
  const std::size_t most = results <= 32 ? Slowest::kept : 1;
  write_requests(json.begin_object().key("succeeded"), lists.succeeded, most, results <= 256);
  write_requests(json.key("failed"), lists.failed, (most + 1) / 2, results <= 256);
  json.end_object();
}

// Failures with one title are one row of the page.
std::string cause_title(const Failure& failure, const Conditions& conditions) {
  if (failure.over_own_limit && conditions.route) return "Over a key's own limit (429)";
  if (failure.quota == QuotaHit::rate) return "Over your quota (429)";
  if (failure.quota) return "Out of quota or credit";
  switch (failure.status) {
    case Status::rate_limited:
      return "The server was too busy (429)";
    case Status::stream_error:
      return is_traced(conditions) ? "A span ended in an error" : "An error in the stream";
    case Status::truncated:
      return "Cut short";
    case Status::empty:
      return conditions.generates() ? "No token" : "No output";
    case Status::timeout:
      return "Timed out";
    case Status::connect_error:
      return "No connection";
    case Status::protocol_error:
      return "Not the API";
    default:
      return failure.http_status ? fmt::format("HTTP {}", *failure.http_status) : "An HTTP error";
  }
}

void write_causes(JsonWriter& json, const ResultSummary& result) {
  json.objects("causes", result.failures, [&](const Failure& failure) {
    json.text("title", cause_title(failure, result.info.conditions) +
                           (failure.stage ? ", in " + *failure.stage : ""));
    json.text("remedy", remedy_for(failure, result.info.conditions));
    json.field("over_own_limit", failure.over_own_limit);
  });
}

void write_charts(JsonWriter& json, const Charts& charts, std::size_t results) {
  json.field("from", unix_ms(charts.from)).field("to", unix_ms(charts.to));
  json.field("period_ms", to_ms(charts.period));
  write_periods(json.key("periods"), charts.periods);
  write_periods(json.key("week"), charts.week);
  json.key("lengths").begin_array();
  for (const LengthBand& length : charts.lengths) {
    json.begin_array().value(to_value(length.cache)).value(brief(length.input_tokens));
    write_band(json, length.ttft_ms);
    json.end_array();
  }
  write_dots(json.end_array().key("dots"), charts.dots, most_dots / results);
  write_slowest(json.key("slowest_to_end"), charts.slowest.to_end(), results);
  write_slowest(json.key("slowest_to_begin"), charts.slowest.to_begin(), results);
}

void write_turn(JsonWriter& json, std::string_view kind, const StagedWait& turn) {
  constexpr std::size_t most_stages = 60;
  const std::vector<Stage> stages = parse_stages(turn.stages);
  json.begin_object().text("kind", kind).field("id", turn.id).field("at", unix_ms(turn.started_at));
  json.field("wait_ms", brief(turn.wait_ms)).field("stage_count", std::ssize(stages));
  json.objects(
      "stages", std::span(stages).first(std::min(stages.size(), most_stages)),
      [&](const Stage& stage) {
        json.field("kind", stage.kind).text("name", stage.name).field("status", stage.status);
        json.field("start_ms", brief(stage.start_ms)).field("ms", brief(stage.ms));
        json.field("queue_ms",
                   brief(stage.gateway_queue_ms ? stage.gateway_queue_ms : stage.queue_ms))
            .field("ttft_ms", brief(stage.ttft_ms));
      });
  json.key("path").begin_array();
  for (const PathSegment& segment : critical_path(stages, turn.wait_ms)) {
    if (!segment.stage || *segment.stage >= most_stages) continue;
    json.begin_array().value(static_cast<std::int64_t>(*segment.stage));
    json.value(brief(segment.start_ms)).value(brief(segment.ms)).end_array();
  }
  json.end_array().end_object();
}

void write_turns(JsonWriter& json, const std::optional<StageShares>& shares, std::size_t results) {
  json.key("turns").begin_array();
  if (shares && results <= 256) {
    write_turn(json, "typical", shares->typical);
    if (shares->slowest.id != shares->typical.id) write_turn(json, "slowest", shares->slowest);
  }
  json.end_array();
}

std::string page_key_of(Metric metric) {
  if (metric == Metric::tps) return "tps";
  return metric == Metric::gap ? "max_gap_ms" : fmt::format("{}_ms", name_of(metric));
}

// Where results of several kinds differ over a title, the page has that of a text model.
void write_titles(JsonWriter& json, std::span<const ResultSummary> results) {
  json.key("titles").begin_object();
  for (const Metric metric : {Metric::ttft, Metric::ttfo, Metric::tpot, Metric::total, Metric::gap,
                              Metric::tps, Metric::task, Metric::stall}) {
    std::set<std::string> titles;
    for (const ResultSummary& result : results) {
      // These may have gone to one stage of the pipeline that the page is about.
      if (result.info.conditions.purpose != Purpose::lengths)
        titles.insert(metric_title(metric, result.info.conditions));
    }
    json.text(page_key_of(metric), titles.size() == 1 ? *titles.begin() : metric_title(metric));
  }
  json.end_object();
}

}  // namespace

void write_facts(JsonWriter& json, const std::vector<Fact>& facts) {
  json.key("facts").begin_array();
  for (const auto& [label, text] : facts) json.begin_array().string(label).string(text).end_array();
  json.end_array();
}

void write_views(JsonWriter& json, const RunSummary& summary,
                 const std::vector<std::string>& labels) {
  write_titles(json, summary.results);
  json.key("curve_percents").begin_array();
  for (const double percent : Distribution::curve_percents) json.value(percent);
  json.end_array().key("views").begin_array();
  const std::vector<std::string> names = labels.empty() ? labels_of(summary) : labels;
  const bool traces = summary.has_traces();
  const Traits varies = varying_traits(summary.results);
  for (std::size_t i = 0; const ResultSummary& result : summary.results) {
    const auto label_less = [&](std::initializer_list<trait::Trait> left_out) {
      Traits shown = varies;
      for (const trait::Trait each : left_out) shown.reset(each);
      return labels.empty() ? label_of(result.info, shown) : labels.at(i);
    };
    json.begin_object().text("label", names.at(i));
    json.text("length_series", label_less({trait::input, trait::cache, trait::role}));
    json.text("load_series", label_less({trait::rate, trait::concurrency, trait::role}));
    const Conditions& conditions = result.info.conditions;
    json.text("noun", noun_of(conditions)).field("generates", conditions.generates());
    json.text("first_metric", page_key_of(first_metric_of(conditions)));
    json.field("traced", is_traced(conditions)).field("holds_tasks", holds_tasks(conditions));
    if (traces) write_titles(json, {&result, 1});
    write_turns(json, result.stages, summary.results.size());
    write_facts(json, facts_of(result.info));
    write_curves(json.key("curves"), result);
    write_charts(json, result.charts, summary.results.size());
    write_causes(json, result);
    json.text("reason", reason_of(result));
    json.field("chosen_by_outcome", result.chosen_by_outcome).end_object();
    ++i;
  }
  json.end_array();
}

}  // namespace tokenpace::results
