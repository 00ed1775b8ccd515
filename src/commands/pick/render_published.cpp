#include "commands/pick/render_published.h"

#include <fmt/format.h>

#include "base/units.h"
#include "results/render/headline.h"
#include "results/render/json_parts.h"
#include "results/render/terminal.h"

namespace tokenpace::pick {
namespace {

using results::Verdict, results::tidy;

constexpr const char* published_note =
    "These are published figures, from third-party guides with no date or method, and unverified: "
    "nothing was measured. "
    "Measure your shortlist with tokenpace pick provider/model ...";

std::string name_of(const PublishedEstimate& estimate) {
  return estimate.model + " (" + estimate.provider + ")";
}

}  // namespace

std::string render_published(const PublishedQuestion& question,
                             std::span<const PublishedEstimate> estimates,
                             const results::Style& style) {
  const bool task = question.steps > 1;
  std::vector<results::Row> rows{
      results::header_row(
          {"", "", "First token", "", "Tokens", task ? "Whole task" : "Whole reply"}),
      results::header_row({"", "", "median", "p95", "per second", "slow end"})};
  for (int place = 0; const PublishedEstimate& each : estimates) {
    const std::array<std::string, 3> marks{std::to_string(++place), "?", "✗"};
    rows.push_back(
        {{marks.at(static_cast<std::size_t>(each.verdict)), results::verdict_color(each.verdict)},
         {name_of(each)},
         results::time_cell(each.ttft_p50_ms, "unknown"),
         results::time_cell(each.ttft_p95_ms, "unknown"),
         {each.tps_low ? fmt::format("{:g}–{:g}", *each.tps_low, each.tps_high.value_or(0))
                       : "unknown"},
         results::time_cell(each.total_p95_ms, "unknown"),
         results::dim(join(each.reasons, "; "))});
  }
  const std::string requests = fmt::format(
      "{} in, {} out, {} cache{}", count_of(question.input_tokens, "token"),
      format_count(question.output_tokens), question.warm ? "warm" : "cold",
      task ? fmt::format("; {} steps, multiplied and not measured", question.steps) : "");
  const std::vector<results::Fact> facts{
      {"Requests", requests},
      {"Must",
       question.budget ? "meet the budget " + *question.budget : "nothing (no --budget was given)"},
      {"Ranked", "by latency; quality and price are unknown"}};
  std::string out = style.paragraph(results::Color::yellow, "UNVERIFIED  ", published_note) + "\n" +
                    results::render_facts(facts, style) + "\n" +
                    results::table(style, rows, "llrrrrl");
  if (question.input_tokens <= 500) return out;
  return out + "\n" +
         style.paragraph(results::Color::dim, "",
                         "Growth with length is published only for GPT-4o, Claude Sonnet 4 and "
                         "Gemini 2.5 Pro, and the gain from a cache only "
                         "for Claude Sonnet 4. The others are scaled from those.");
}

std::string render_published_json(std::span<const PublishedEstimate> estimates) {
  results::JsonOutput json;
  const bool won = estimates.front().verdict == Verdict::pass;
  json.field("published", true).field("verified", false).text("sentence", published_note);
  json.field("winner", won ? Value{name_of(estimates.front())} : Value{}).text("rank", "latency");
  for (const auto& [group, verdict] : {std::pair{"ranked", Verdict::pass},
                                       {"undecided", Verdict::undecided},
                                       {"excluded", Verdict::fail}}) {
    json.key(group).begin_array();
    for (const PublishedEstimate& each : estimates) {
      if (each.verdict != verdict) continue;
      json.begin_object()
          .text("target", name_of(each))
          .text("model", each.model)
          .text("provider", each.provider);
      json.field("ttft_p50_ms", tidy(each.ttft_p50_ms))
          .field("ttft_p95_ms", tidy(each.ttft_p95_ms));
      json.field("tps_low", each.tps_low)
          .field("tps_high", each.tps_high)
          .field("own_curve", each.own_curve);
      json.field("total_p50_ms", tidy(each.total_p50_ms))
          .field("total_p95_ms", tidy(each.total_p95_ms));
      json.texts("reasons", each.reasons);
      json.end_object();
    }
    json.end_array();
  }
  return json.finish();
}

}  // namespace tokenpace::pick
