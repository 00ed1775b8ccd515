#include "report/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include <utility>
#include "core/cells.h"
#include "core/units.h"
#include "report/json_parts.h"
#include "report/tables.h"
#include "report/wording.h"

namespace tokenpace {
namespace {

Ink ink_of(Shift shift) {
  constexpr std::array inks{Ink::green, Ink::green, Ink::yellow, Ink::red};
  return inks.at(static_cast<std::size_t>(shift));
}

std::string word_for(Shift shift) {
  constexpr std::array words{"SAME", "FASTER", "UNDECIDED", "REGRESSION"};
  return words.at(static_cast<std::size_t>(shift));
}

std::string title_of(const Figure& figure) {
  return fmt::format("{} {}", metric_title(figure.metric),
                     figure.percent == 50 ? "median" : fmt::format("p{}", figure.percent));
}

std::string describe(const PairComparison::Side& side) {
  const Conditions& conditions = side.conditions;
  return fmt::format("{}{}, run {}: {}; {}", conditions.target,
                     conditions.simulated ? " (simulated)" : "", side.run,
                     describe_requests(conditions), describe_load(conditions));
}

bool repeats_first_token(const Change& change, const PairComparison& pair) {
  const auto first =
      std::ranges::find(pair.changes, Figure{Metric::ttft, change.figure.percent}, &Change::figure);
  return change.figure.metric == Metric::ttfo && first != pair.changes.end() &&
         (first->gates || !change.gates) && first->ratio.before == change.ratio.before &&
         first->ratio.after == change.ratio.after;
}

std::string list_of(const PairComparison& pair, Shift verdict, bool medians_only = false) {
  std::vector<std::string> names;
  for (const Change& change : pair.changes) {
    if (!change.gates || change.verdict != verdict || (medians_only && change.figure.percent != 50))
      continue;
    if (repeats_first_token(change, pair)) continue;
    names.push_back(
        fmt::format("{} ({:+.1f}%)", figure_text(change.figure), (change.ratio.value() - 1) * 100));
  }
  return join(names, ", ");
}

std::string sentence(const PairComparison& pair, const CompareRule& rule) {
  const std::string tolerance = fmt::format("{:g}%", rule.tolerance * 100);
  std::string failures =
      fmt::format("{} of {} failed, against {} of {} before.", format_count(pair.after.failed),
                  count_of(pair.after.requests, "request"), format_count(pair.before.failed),
                  format_count(pair.before.requests));
  const std::string open = list_of(pair, Shift::undecided, rule.gates.empty());
  if (pair.verdict == Shift::slower) {
    const std::string slower = list_of(pair, Shift::slower);
    if (slower.empty()) return failures;
    return fmt::format("Slower in {}.{}", slower,
                       pair.failures == Shift::slower ? " Also, " + failures : "");
  }
  if (pair.verdict == Shift::faster) {
    return fmt::format("Faster in {}, and nothing is shown to be slower.{}",
                       list_of(pair, Shift::faster),
                       open.empty() ? "" : " Undecided: " + open + ".");
  }
  if (pair.verdict == Shift::same) {
    return fmt::format("{} within {}, and nothing is shown to be slower.",
                       rule.gates.empty() ? "The medians are" : "What gates is", tolerance);
  }
  if (pair.failures == Shift::undecided)
    return failures + " That may be chance: measure more requests.";
  if (open.empty()) return "These requests cannot settle it.";
  return fmt::format("Neither shown to differ nor to be within {}: {}. {}", tolerance, open,
                     pair.requests_needed
                         ? fmt::format("About {} on each side would settle it, if the ratios hold.",
                                       count_of(*pair.requests_needed, "request"))
                         : "It lies too near the tolerance to settle: widen --tolerance.");
}

bool worth_a_row(const Change& change, const PairComparison& pair, const CompareRule& rule) {
  if (std::ranges::count(rule.gates, change.figure) > 0) return true;
  const bool blank =
      change.figure.percent == 99 && !change.ratio.interval.low && !change.ratio.interval.high;
  return !repeats_first_token(change, pair) && !blank && change.figure.metric != Metric::tps;
}

std::vector<Row> rows_of(const PairComparison& pair, const CompareRule& rule) {
  std::vector<Row> rows{{{""},
                         {"before", Ink::dim},
                         {"after", Ink::dim},
                         {"ratio", Ink::dim},
                         {"interval", Ink::dim},
                         {"verdict", Ink::dim}}};
  const auto end = [](std::optional<double> ratio) {
    return ratio ? fmt::format("{:.3f}", *ratio) : "?";
  };
  for (const Change& change : pair.changes) {
    if (!worth_a_row(change, pair, rule)) continue;
    const stats::Ratio& ratio = change.ratio;
    const Metric metric = change.figure.metric;
    const bool stands_out = change.gates && change.verdict != Shift::undecided;
    rows.push_back({{title_of(change.figure)},
                    {metric_figure(metric, ratio.before)},
                    {metric_figure(metric, ratio.after)},
                    {end(ratio.value())},
                    {ratio.interval.low || ratio.interval.high
                         ? end(ratio.interval.low) + " to " + end(ratio.interval.high)
                         : "too few requests"},
                    {fmt::format("{}{}", name_of(change.verdict),
                                 change.gates && !rule.gates.empty() ? " (gates)" : ""),
                     stands_out ? ink_of(change.verdict) : Ink::dim}});
  }
  const auto failed = [](const PairComparison::Side& side) {
    return Cell{format_count(side.failed) + "/" + format_count(side.requests)};
  };
  constexpr std::array words{"not higher", "lower", "undecided", "higher"};
  rows.push_back({{"Failed"},
                  failed(pair.before),
                  failed(pair.after),
                  {""},
                  {""},
                  {words.at(static_cast<std::size_t>(pair.failures)), ink_of(pair.failures)}});
  return rows;
}

// One figure alone gets all of the risk, and so needs fewer requests for an interval.
std::string hint_for(const PairComparison& pair, const CompareRule& rule, const Style& style) {
  const auto blank = std::ranges::find_if(pair.changes, [](const Change& change) {
    return change.figure.percent > 50 && change.bounded_only_alone;
  });
  if (!rule.gates.empty() || blank == pair.changes.end()) return {};
  return style.paragraph(
      Ink::dim, "Hint  ",
      fmt::format("A tail needs fewer requests if it alone decides: --metric {}.",
                  figure_text(blank->figure)));
}

void write_pair(JsonWriter& json, const PairComparison& pair, const CompareRule& rule) {
  json.field("verdict", pair.verdict).field("regression", pair.verdict == Shift::slower);
  json.text("sentence", sentence(pair, rule)).field("requests_needed", pair.requests_needed);
  for (const auto& [name, side] : {std::pair{"before", &pair.before}, {"after", &pair.after}}) {
    json.key(name)
        .begin_object()
        .text("run", side->run)
        .key("conditions")
        .raw(to_json(side->conditions));
    json.field("requests", side->requests).field("failed", side->failed).end_object();
  }
  constexpr std::array words{"same", "lower", "undecided", "higher"};
  json.text("failure_rate", words.at(static_cast<std::size_t>(pair.failures)));
  json.key("changes").begin_object();
  std::optional<Metric> open;
  for (const Change& change : pair.changes) {
    const Metric metric = change.figure.metric;
    const bool rate = metric == Metric::tps;
    if (open != metric) {
      if (open) json.end_object();
      json.key(fmt::format("{}{}{}", metric == Metric::gap ? "max_" : "", name_of(metric),
                           rate ? "" : "_ms"))
          .begin_object();
      open = metric;
    }
    json.key(fmt::format("p{}", rate ? 100 - change.figure.percent : change.figure.percent))
        .begin_object();
    json.key("before")
        .value(tidy(change.ratio.before))
        .key("after")
        .value(tidy(change.ratio.after));
    json.key("ratio").value(tidy(change.ratio.value()));
    write_interval(json.key("interval"), change.ratio.interval);
    json.field("verdict", change.verdict).field("gates", change.gates);
    json.field("requests_needed", change.requests_needed).end_object();
  }
  if (open) json.end_object();
  json.end_object();
}

}  // namespace

Headline headline_of(const Comparison& comparison) {
  const PairComparison& pair = comparison.deciding();
  const bool one_target = pair.before.conditions.target == pair.after.conditions.target;
  const auto name = [&](const PairComparison::Side& side) {
    return one_target ? "run " + side.run : side.conditions.target;
  };
  constexpr std::array relations{"is as fast as", "is faster than", "cannot yet be told from",
                                 "is worse than"};
  std::string plainly =
      fmt::format("{} {} {}.", name(pair.after),
                  relations.at(static_cast<std::size_t>(pair.verdict)), name(pair.before));
  if (one_target) plainly.front() = 'R';
  Headline headline{
      word_for(pair.verdict), ink_of(pair.verdict), {plainly, sentence(pair, comparison.rule)}};
  if (comparison.pairs.size() > 1)
    headline.sentences.push_back(
        fmt::format("That is the worst of {} pairs.", comparison.pairs.size()));
  return headline;
}

std::string render_comparison(const Comparison& comparison, const Style& style) {
  std::string out;
  for (const PairComparison& pair : comparison.pairs) {
    out += (out.empty() ? "" : "\n") +
           style.paragraph(Ink::bold, "Before  ", describe(pair.before)) +
           style.paragraph(Ink::bold, "After   ", describe(pair.after)) + "\n" +
           table(style, rows_of(pair, comparison.rule), "lrrrrl") + "\n" +
           style.paragraph(ink_of(pair.verdict), word_for(pair.verdict) + "  ",
                           sentence(pair, comparison.rule)) +
           hint_for(pair, comparison.rule, style);
  }
  if (comparison.pairs.size() == 1) return out;
  const Shift verdict = comparison.deciding().verdict;
  return out + "\n" +
         style.paragraph(ink_of(verdict), word_for(verdict) + "  ",
                         fmt::format("The worst of {} pairs.", comparison.pairs.size()));
}

std::string render_comparison_markdown(const Comparison& comparison) {
  std::string out =
      fmt::format("### Latency: {}\n", lower(word_for(comparison.deciding().verdict)));
  for (const PairComparison& pair : comparison.pairs) {
    out += fmt::format("\n{}\n\n- Before: {}\n- After: {}\n\n",
                       markdown_text(sentence(pair, comparison.rule)),
                       markdown_text(describe(pair.before)), markdown_text(describe(pair.after)));
    out += markdown_table(rows_of(pair, comparison.rule), "lrrrrl");
  }
  out += markdown_warnings(comparison.warnings);
  return out;
}

std::string render_comparison_json(const Comparison& comparison) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("schema").raw("1").field("tolerance", comparison.rule.tolerance);
  write_pair(json, comparison.deciding(), comparison.rule);
  json.key("warnings").raw(to_json(comparison.warnings)).key("pairs").begin_array();
  for (const PairComparison& pair : comparison.pairs) {
    write_pair(json.begin_object(), pair, comparison.rule);
    json.end_object();
  }
  json.end_array().end_object();
  return out + '\n';
}

}  // namespace tokenpace
