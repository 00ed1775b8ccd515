#include "commands/pick/render.h"

#include <fmt/format.h>

#include "base/units.h"
#include "commands/pick/render_candidates.h"
#include "model/price.h"
#include "results/render/json_parts.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"

namespace tokenpace::pick {
namespace {

using results::Color;

// The gateway routes single calls, so a pipeline cannot be a route's target.
bool has_a_route(const Pick& pick) {
  return !pick.ranked.empty() && pick.ranked.front().conditions.operation() != Operation::pipeline;
}

// A URL or a provider's model needs a table of its own; a configured name has one.
std::string routes_block(const Pick& pick) {
  const Candidate& winner = pick.ranked.front();
  const Conditions& conditions = winner.conditions;
  const std::string& target = conditions.target;
  const bool by_provider = !pick.winner_is_configured && conditions.provider &&
                           lower(target).starts_with(*conditions.provider + "/");
  const bool by_url =
      !pick.winner_is_configured && !by_provider && contains_any(target, {":", "."});
  std::string out;
  if (by_provider || by_url) {
    out = "[targets.winner]\n" +
          (by_url ? "url = " + json_string(target)
                  : "provider = " + json_string(*conditions.provider)) +
          "\n";
    if (conditions.model) out += "model = " + json_string(*conditions.model) + "\n";
    out += "api = " + json_string(conditions.api) + "\n";
    if (conditions.region) out += "region = " + json_string(*conditions.region) + "\n";
    if (conditions.reasoning) out += "reasoning = " + json_string(*conditions.reasoning) + "\n";
    if (winner.quality) out += fmt::format("quality = {:.3f}\n", winner.quality->value);
    out += "\n";
  }
  out += fmt::format("[routes.default]\ntargets = [{}]\n",
                     json_string(by_provider || by_url ? "winner" : target));
  if (conditions.steps)
    return out + "# A route's budget is for one call, so the task's is left out.\n";
  return conditions.budget ? out + "budget = " + json_string(*conditions.budget) + "\n" : out;
}

std::string sentence(const Pick& pick) {
  if (pick.ranked.empty()) {
    return pick.undecided.empty()
               ? "No candidate fits."
               : "No candidate is shown to fit, and " +
                     count_of(std::ssize(pick.undecided), "candidate") + " may yet.";
  }
  const Candidate& winner = pick.ranked.front();
  std::string text = pick.ranked.size() == 1
                         ? winner.name + " is the only one shown to fit."
                         : fmt::format("{} is the best by {} of the {} that fit.", winner.name,
                                       name_of(pick.rank), pick.ranked.size());
  if (!pick.tied.empty())
    text += fmt::format(" It cannot be told apart from {} on that.", join(pick.tied, ", "));
  if (!pick.undecided.empty()) text += " One that is undecided could still beat it.";
  if (const std::string covered =
          winner.measured ? results::coverage_sentence(*winner.measured) : "";
      !covered.empty())
    text += " " + covered;
  return text;
}

results::Row row_of(const Candidate& candidate, const std::string& place, const Pick& pick) {
  const auto& result = candidate.measured;
  const Metric metric = pick.latency_metric;
  results::Row row{
      {place, results::verdict_color(candidate.verdict)},
      {candidate.name + (candidate.conditions.simulated ? " (simulated)" : "")},
      results::time_cell(candidate.latency_ms),
      result ? results::p95_cell(metric, latency_of(*result, metric)) : results::Cell{"–"},
      {quality_text(candidate.quality), candidate.quality ? Color::plain : Color::dim},
      {candidate.cost_usd ? format_usd(1'000 * *candidate.cost_usd) : (result ? "unknown" : "–"),
       candidate.cost_usd ? Color::plain : Color::dim}};
  if (pick.rank == Rank::throughput) {
    row.push_back({candidate.answers_per_hour ? format_number(*candidate.answers_per_hour) : "–"});
    row.push_back({candidate.cost_usd > 0 ? format_number(1 / *candidate.cost_usd) : "–"});
  }
  row.push_back({candidate.on_frontier ? "◆" : "", Color::cyan});
  return row;
}

std::string render_table(const Pick& pick, const Conditions& conditions,
                         const results::Style& style) {
  std::vector<results::Row> rows{
      results::header_row({"", "", results::metric_title(pick.latency_metric, conditions), "",
                           "Quality", "Cost of"}),
      results::header_row({"", "", "median", "p95", "",
                           pick.latency_metric == Metric::task ? "1,000 tasks" : "1,000 answers"})};
  if (pick.rank == Rank::throughput) {
    rows[0].push_back(results::dim("Answers"));
    rows[1].insert(rows[1].end(), {results::dim("per hour"), results::dim("per dollar")});
  }
  for (int place = 0; const Candidate& each : pick.ranked)
    rows.push_back(row_of(each, std::to_string(++place), pick));
  for (const Candidate& each : pick.undecided) rows.push_back(row_of(each, "?", pick));
  for (const Candidate& each : pick.excluded) rows.push_back(row_of(each, "✗", pick));
  return results::table(style, rows, "llrrlrrrr") +
         style.note(
             "  ◆ on the frontier: no other is as good in latency, quality and cost at once") +
         results::rough_tail_note(rows, style);
}

void write_candidates(JsonWriter& json, std::string_view name,
                      const std::vector<Candidate>& candidates, const PickRule& rule) {
  json.objects(name, candidates, [&](const Candidate& each) {
    json.text("target", each.name).field("verdict", each.verdict);
    json.field("result", each.measured ? Value{each.measured->info.index} : Value{});
    json.field("latency_ms", results::tidy(each.latency_ms))
        .field("cost_usd", results::tidy_usd(each.cost_usd));
    json.field("answers_per_hour", results::tidy(each.answers_per_hour));
    json.field("answers_per_usd", each.cost_usd > 0 ? results::tidy(1 / *each.cost_usd) : Value{});
    write_quality(json, each.quality);
    json.field("frontier", each.on_frontier).texts("reasons", reasons_for(each, rule));
  });
}

const Candidate& best_described(const Pick& pick) {
  const Candidate* any = nullptr;
  for (const auto* group : {&pick.ranked, &pick.undecided, &pick.excluded}) {
    for (const Candidate& each : *group) {
      if (any == nullptr || (!any->measured && each.measured)) any = &each;
    }
  }
  return *any;
}

}  // namespace

std::string render_pick(const Pick& pick, const results::Style& style) {
  Conditions conditions = best_described(pick).conditions;
  conditions.reasoning_allowance = 0;
  conditions.reasoning.reset();
  const std::vector<results::Fact> facts{
      {"Requests", results::describe_requests(conditions)},
      {"Load", results::describe_load(conditions)},
      {"Must", demands_text(conditions, pick.rule.min_quality)},
      {"Ranked", fmt::format("by {} ({})", name_of(pick.rank), pick.why_rank)}};
  std::string out =
      results::render_facts(facts, style) + "\n" + render_table(pick, conditions, style);
  for (const auto& [title, group] :
       {std::pair{"Undecided", &pick.undecided}, {"Out", &pick.excluded}}) {
    if (!group->empty()) out += style.heading(title);
    for (const Candidate& each : *group)
      out += style.paragraph(Color::plain, "  ",
                             each.name + ": " + join(reasons_for(each, pick.rule), " "));
  }
  out += "\n" + results::render_headline(headline_of(pick), style);
  if (!has_a_route(pick)) return out;
  return out + "\n" + style.note("# for tokenpace.toml") + routes_block(pick);
}

results::Headline headline_of(const Pick& pick) {
  if (!pick.ranked.empty()) return {"PICK", Color::green, {sentence(pick)}};
  const results::Verdict verdict =
      pick.undecided.empty() ? results::Verdict::fail : results::Verdict::undecided;
  return {results::verdict_word(verdict), results::verdict_color(verdict), {sentence(pick)}};
}

std::string render_pick_json(const Pick& pick, const results::RunSummary& summary,
                             std::string_view router) {
  results::JsonOutput json;
  const bool won = !pick.ranked.empty();
  json.text("run", summary.run.id).field("published", false);
  json.field("winner", won ? Value{pick.ranked.front().name} : Value{})
      .text("sentence", sentence(pick));
  json.field("rank", pick.rank)
      .text("rank_reason", pick.why_rank)
      .field("latency_metric", pick.latency_metric);
  json.field("min_quality", pick.rule.min_quality).texts("tied", pick.tied);
  write_candidates(json, "ranked", pick.ranked, pick.rule);
  write_candidates(json, "undecided", pick.undecided, pick.rule);
  write_candidates(json, "excluded", pick.excluded, pick.rule);
  json.field("routes", has_a_route(pick) ? Value{routes_block(pick)} : Value{});
  json.key("router").raw(router).key("warnings").raw(to_json(pick.warnings));
  results::write_results(json, summary.results);
  return json.finish();
}

}  // namespace tokenpace::pick
