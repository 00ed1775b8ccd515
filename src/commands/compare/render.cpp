#include "commands/compare/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/cells.h"
#include "base/units.h"
#include "commands/compare/wording.h"
#include "results/render/json_parts.h"
#include "results/render/tables.h"
#include "results/render/wording.h"

namespace tokenpace::compare {
namespace {

using results::Color, results::tidy;

Color color_of(Shift shift) {
  constexpr std::array colors{Color::green, Color::green, Color::yellow, Color::red};
  return colors.at(static_cast<std::size_t>(shift));
}

std::string word_for(Shift shift) {
  constexpr std::array words{"SAME", "FASTER", "UNDECIDED", "REGRESSION"};
  return words.at(static_cast<std::size_t>(shift));
}

std::string describe(const PairComparison::Side& side) {
  const Conditions& conditions = side.conditions;
  return fmt::format("{}{}, run {}{}: {}; {}", conditions.target,
                     conditions.simulated ? " (simulated)" : "", side.run,
                     side.where.empty() ? "" : ", " + side.where,
                     results::describe_requests(conditions), results::describe_load(conditions));
}

std::string ratio_text(double ratio) { return fmt::format("{:.3f}", ratio); }

std::string interval_text(const stats::Interval& interval) {
  const auto& [low, high] = interval;
  if (low && high) return ratio_text(*low) + " to " + ratio_text(*high);
  if (low) return "at least " + ratio_text(*low);
  return high ? "at most " + ratio_text(*high) : "too few requests";
}

// A row that counts requests, where the others give a ratio.
struct CountRow {
  std::string title, before, after;
  Shift verdict;
  bool tested = true;

  [[nodiscard]] std::string word() const {
    constexpr std::array words{"not higher", "lower", "undecided", "higher"};
    return tested ? words.at(static_cast<std::size_t>(verdict)) : "left out";
  }
};

std::vector<CountRow> count_rows(const PairComparison& pair) {
  const auto part = [](std::int64_t count, std::int64_t of) {
    return format_count(count) + "/" + format_count(of);
  };
  std::vector<CountRow> rows;
  if (const auto& slow = pair.slow) {
    rows.push_back({title_of(*slow, pair), part(slow->before.slow, slow->before.of),
                    part(slow->after.slow, slow->after.of), pair.slow_requests});
  }
  rows.push_back({"Failed", part(pair.before.failed, pair.before.requests),
                  part(pair.after.failed, pair.after.requests), pair.failures});
  if (pair.before.unfinished + pair.after.unfinished > 0) {
    rows.push_back({"Unfinished", part(pair.before.unfinished, pair.before.requests),
                    part(pair.after.unfinished, pair.after.requests), Shift::undecided, false});
  }
  return rows;
}

std::string stage_word(const StageChange& stage) {
  if (stage.is_new) return "new";
  if (stage.is_gone) return "gone";
  return stage.mean.slower || stage.tail.slower ? "slower" : "";
}

// The largest changes, in their order.
std::vector<results::Row> stage_change_rows(const PairComparison& pair) {
  constexpr std::size_t most = 10;
  const auto size = [](const StageChange& stage) {
    return std::pair(stage.is_new || stage.is_gone,
                     std::max(std::abs(stage.mean.rise_ms()), std::abs(stage.tail.rise_ms())));
  };
  std::vector<StageChange> shown = pair.stages;
  while (shown.size() > most) shown.erase(std::ranges::min_element(shown, {}, size));
  std::vector<results::Row> rows{results::header_row(
      {"On the critical path", "mean before", "after", "slowest 5% before", "after", ""})};
  for (const StageChange& stage : shown) {
    const auto after = [](const StageChange::Times& times) {
      return results::Cell{format_ms(times.after_ms), times.slower ? Color::red : Color::plain};
    };
    rows.push_back({{printable(stage.name, 40)},
                    {format_ms(stage.mean.before_ms)},
                    after(stage.mean),
                    {format_ms(stage.tail.before_ms)},
                    after(stage.tail),
                    {stage_word(stage)}});
  }
  return rows;
}

bool worth_a_row(const Change& change, const PairComparison& pair, const CompareRule& rule) {
  if (std::ranges::count(rule.gates, change.figure) > 0) return true;
  const bool blank =
      change.figure.percent == 99 && !change.ratio.interval.low && !change.ratio.interval.high;
  return !repeats_another(change, pair) && !blank && change.figure.metric != Metric::tps;
}

std::vector<results::Row> rows_of(const PairComparison& pair, const CompareRule& rule) {
  std::vector<results::Row> rows{
      results::header_row({"", "before", "after", "ratio", "interval", "verdict"})};
  for (const Change& change : pair.changes) {
    if (!worth_a_row(change, pair, rule)) continue;
    const stats::Ratio& ratio = change.ratio;
    const Metric metric = change.figure.metric;
    const bool stands_out = change.gates && change.verdict != Shift::undecided;
    rows.push_back({{title_of(change.figure, pair)},
                    {results::metric_figure(metric, ratio.before)},
                    {results::metric_figure(metric, ratio.after)},
                    {ratio_text(ratio.value())},
                    {interval_text(ratio.interval)},
                    {fmt::format("{}{}", name_of(change.verdict),
                                 change.gates && !rule.gates.empty() ? " (decides)" : ""),
                     stands_out ? color_of(change.verdict) : Color::dim}});
  }
  for (const CountRow& row : count_rows(pair)) {
    rows.push_back(
        {{row.title}, {row.before}, {row.after}, {""}, {""}, {row.word(), color_of(row.verdict)}});
  }
  return rows;
}

// One figure alone gets all of the risk, and so needs fewer requests for an interval.
std::string hint_for(const PairComparison& pair, const CompareRule& rule,
                     const results::Style& style) {
  const auto blank = std::ranges::find_if(pair.changes, [](const Change& change) {
    return change.figure.percent > 50 && change.bounded_only_alone;
  });
  if (!rule.gates.empty() || pair.verdict == Shift::slower || blank == pair.changes.end())
    return {};
  return style.paragraph(
      Color::dim, "Hint  ",
      fmt::format(
          "A tail percentile needs fewer requests if only it decides the verdict: --metric {}.",
          figure_text(blank->figure)));
}

std::string json_name_of(Metric metric) {
  return fmt::format("{}{}{}", metric == Metric::gap ? "max_" : "", name_of(metric),
                     metric == Metric::tps ? "" : "_ms");
}

void write_counts(JsonWriter& json, const PairComparison& pair) {
  const auto word = [](Shift shift) {
    return std::array{"same", "lower", "undecided", "higher"}.at(static_cast<std::size_t>(shift));
  };
  json.text("failure_rate", word(pair.failures));
  json.object_or_null("slow_requests", pair.slow, [&](const results::SlowRequests& slow) {
    json.text("metric", json_name_of(slow.metric)).field("limit_ms", tidy(slow.limit_ms));
    json.field("before", slow.before.slow).field("after", slow.after.slow);
    json.text("rate", word(pair.slow_requests));
  });
  json.objects("count_rows", count_rows(pair), [&](const CountRow& row) {
    json.text("title", row.title).text("before", row.before);
    json.text("after", row.after).field("verdict", row.verdict).text("word", row.word());
  });
}

void write_stage_changes(JsonWriter& json, const PairComparison& pair) {
  for (const auto& [name, times] :
       {std::pair{"slower_stage", &StageChange::mean}, {"tail_slower_stage", &StageChange::tail}}) {
    const StageChange* stage = slower_stage(pair.stages, times);
    json.field(name, stage != nullptr ? Value{stage->name} : Value{});
  }
  json.objects("stages", pair.stages, [&](const StageChange& stage) {
    json.text("stage", stage.name).field("new", stage.is_new).field("gone", stage.is_gone);
    for (const auto& [name, times] : {std::pair{"mean", stage.mean}, {"tail", stage.tail}}) {
      json.key(name).begin_object().field("before_ms", tidy(times.before_ms));
      json.field("after_ms", tidy(times.after_ms)).field("slower", times.slower).end_object();
    }
  });
}

void write_pair(JsonWriter& json, const PairComparison& pair, const Comparison& comparison) {
  const CompareRule& rule = comparison.rule;
  json.field("verdict", pair.verdict).field("regression", pair.verdict == Shift::slower);
  json.text("sentence", pair_sentence(pair, rule)).field("requests_needed", pair.requests_needed);
  json.field("tail_in_doubt", pair.tail_in_doubt()).text("label", pair_label(pair, comparison));
  json.text("drift_sentence", drift_sentence(pair, rule)).field("drift_runs", pair.drift_runs);
  for (const auto& [name, side] : {std::pair{"before", &pair.before}, {"after", &pair.after}}) {
    json.key(name)
        .begin_object()
        .text("run", side->run)
        .text("description", describe(*side))
        .key("conditions")
        .raw(to_json(side->conditions));
    json.field("requests", side->requests).field("failed", side->failed);
    json.field("unfinished", side->unfinished).text("where", side->where).end_object();
  }
  json.field("too_few", pair.too_few);
  write_counts(json, pair);
  write_stage_changes(json, pair);
  json.key("changes").begin_object();
  std::optional<Metric> open;
  for (const Change& change : pair.changes) {
    const Metric metric = change.figure.metric;
    const bool rate = metric == Metric::tps;
    if (open != metric) {
      if (open) json.end_object();
      json.key(json_name_of(metric)).begin_object();
      open = metric;
    }
    json.key(fmt::format("p{}", rate ? 100 - change.figure.percent : change.figure.percent))
        .begin_object();
    json.field("before", tidy(change.ratio.before)).field("after", tidy(change.ratio.after));
    json.field("ratio", tidy(change.ratio.value()));
    results::write_interval(json.key("interval"), change.ratio.interval);
    json.text("interval_text", interval_text(change.ratio.interval));
    json.field("drift", tidy(change.drift));
    json.field("verdict", change.verdict).field("gates", change.gates);
    json.field("repeats", repeats_another(change, pair));
    json.field("requests_needed", change.requests_needed).end_object();
  }
  if (open) json.end_object();
  json.end_object();
}

}  // namespace

results::Headline headline_of(const Comparison& comparison) {
  const PairComparison& pair = comparison.deciding();
  const bool one_target = pair.before.conditions.target == pair.after.conditions.target;
  const auto name = [&](const PairComparison::Side& side) {
    if (!side.where.empty() && pair.before.run == pair.after.run) return side.where;
    return one_target ? "run " + side.run : side.conditions.target;
  };
  constexpr std::array relations{"is as fast as", "is faster than", "cannot yet be told apart from",
                                 "is worse than"};
  std::string plainly =
      fmt::format("{} {} {}.", name(pair.after),
                  relations.at(static_cast<std::size_t>(pair.verdict)), name(pair.before));
  if (one_target && plainly.starts_with("run ")) plainly.front() = 'R';
  results::Headline headline{word_for(pair.verdict),
                             color_of(pair.verdict),
                             {plainly, pair_sentence(pair, comparison.rule)}};
  if (comparison.pairs.size() > 1) headline.sentences.push_back(overall_sentence(comparison));
  return headline;
}

std::string render_comparison(const Comparison& comparison, const results::Style& style) {
  std::string out;
  for (const PairComparison& pair : comparison.pairs) {
    if (pair.too_few) continue;
    const std::string drift = drift_sentence(pair, comparison.rule);
    out += (out.empty() ? "" : "\n") +
           style.paragraph(Color::bold, "Before  ", describe(pair.before)) +
           style.paragraph(Color::bold, "After   ", describe(pair.after)) +
           (drift.empty() ? "" : style.paragraph(Color::bold, "Drift   ", drift)) + "\n" +
           results::table(style, rows_of(pair, comparison.rule), "lrrrrl") + "\n" +
           (pair.stages.empty() ? ""
                                : results::table(style, stage_change_rows(pair), "lrrrrl") + "\n") +
           style.paragraph(color_of(pair.verdict), word_for(pair.verdict) + "  ",
                           pair_sentence(pair, comparison.rule)) +
           hint_for(pair, comparison.rule, style);
  }
  if (comparison.pairs.size() == 1) return out;
  const PairComparison& worst = comparison.deciding();
  const bool passes = worst.verdict == Shift::same || worst.verdict == Shift::faster;
  return out + "\n" +
         style.paragraph(color_of(worst.verdict), word_for(worst.verdict) + "  ",
                         overall_sentence(comparison) +
                             (passes ? "" : " " + pair_sentence(worst, comparison.rule)));
}

std::string render_comparison_markdown(const Comparison& comparison) {
  const Shift verdict = comparison.deciding().verdict;
  const bool doubt = verdict == Shift::undecided &&
                     std::ranges::any_of(comparison.pairs, &PairComparison::tail_in_doubt);
  const std::optional<Withheld> withheld = comparison.deciding().withheld;
  const bool unlike = withheld == Withheld::easier_replies || withheld == Withheld::lighter_load ||
                      withheld == Withheld::unmatched;
  const char* const reason = unlike ? ", since the runs cannot be compared" : "";
  std::string out = fmt::format("### Latency: {}{}\n", lower(word_for(verdict)),
                                doubt ? ", and the tail looks worse" : reason);
  if (comparison.pairs.size() > 1)
    out += fmt::format("\n{}\n", markdown_text(overall_sentence(comparison)));
  for (const PairComparison& pair : comparison.pairs) {
    if (pair.too_few) continue;
    const std::string drift = drift_sentence(pair, comparison.rule);
    out += fmt::format("\n{}\n\n- Before: {}\n- After: {}\n{}\n",
                       markdown_text(pair_sentence(pair, comparison.rule)),
                       markdown_text(describe(pair.before)), markdown_text(describe(pair.after)),
                       drift.empty() ? "" : "- " + markdown_text(drift) + "\n");
    out += results::markdown_table(rows_of(pair, comparison.rule), "lrrrrl");
    if (!pair.stages.empty())
      out += '\n' + results::markdown_table(stage_change_rows(pair), "lrrrrl");
  }
  out += results::markdown_warnings(comparison.warnings);
  return out;
}

std::string render_comparison_json(const Comparison& comparison) {
  results::JsonOutput json;
  json.field("tolerance", comparison.rule.tolerance);
  write_pair(json, comparison.deciding(), comparison);
  json.field("deciding_pair", std::int64_t{&comparison.deciding() - comparison.pairs.data()});
  json.key("warnings").raw(to_json(comparison.warnings));
  json.objects("pairs", comparison.pairs,
               [&](const PairComparison& pair) { write_pair(json, pair, comparison); });
  return json.finish();
}

}  // namespace tokenpace::compare
