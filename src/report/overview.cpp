#include "report/overview.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/capacity.h"
#include "analysis/warm_gain.h"
#include "core/units.h"
#include "report/terminal.h"
#include "report/wording.h"

namespace tokenpace {
namespace {

std::string length_text(std::optional<std::int64_t> tokens,
                        const std::optional<std::string>& spread) {
  return spread.value_or(tokens ? format_count(*tokens) : "");
}

// The target comes first.
std::array<std::string, 9> traits_of(const Conditions& conditions) {
  const auto role = conditions.capacity_role.value_or(CapacityRole::search);
  return {conditions.target,
          conditions.rate ? fmt::format("{:g} /s", *conditions.rate) : "",
          conditions.concurrency ? format_count(*conditions.concurrency) + " at a time" : "",
          length_text(conditions.input_tokens, conditions.input_lengths) + " in",
          length_text(conditions.output_tokens, conditions.output_lengths) + " out",
          conditions.cache_mode + " cache",
          conditions.connections + " connections",
          conditions.idle_ms ? "idle " + format_duration(from_ms(*conditions.idle_ms)) : "",
          std::array{"", "again", "at p99", "at p99, again"}.at(static_cast<std::size_t>(role))};
}

std::vector<bool> varying_traits(const RunSummary& summary) {
  const auto first = traits_of(summary.results.front().info.conditions);
  std::vector<bool> varies(first.size());
  for (const ResultSummary& result : summary.results) {
    const auto traits = traits_of(result.info.conditions);
    for (std::size_t i = 0; i < traits.size(); ++i)
      varies[i] = varies[i] || traits.at(i) != first.at(i);
  }
  const Conditions& conditions = summary.results.front().info.conditions;
  if (conditions.capacity_role) varies[conditions.rate ? 1 : 2] = true;
  return varies;
}

std::string label_of(const Conditions& conditions, const std::vector<bool>& shown) {
  const auto traits = traits_of(conditions);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < traits.size(); ++i) {
    if (shown[i] && !traits.at(i).empty()) parts.push_back(traits.at(i));
  }
  return parts.empty() ? conditions.target : join(parts, ", ");
}

Cell verdict_cell(const ResultSummary& result) {
  if (result.succeeded == 0) return {result.requests == 0 ? "NOT RUN" : "ALL FAILED", Ink::red};
  if (!result.judgement) return {};
  const Verdict verdict = result.judgement->verdict;
  const bool backlog = verdict == Verdict::fail && result.backlog_ms_per_s;
  return {verdict_word(verdict) + (backlog ? " (backlog)" : ""), verdict_ink(verdict)};
}

// What a line of the table leaves out, and a result's own page would have said.
std::string notes_on(const ResultSummary& result, const std::string& label, const Style& style) {
  std::string out;
  const auto note = [&](const std::string& text) {
    out += style.paragraph(Ink::dim, "  " + label + ": ", text);
  };
  if (result.info.conditions.connections == "cold" && result.connect_ms.n > 0) {
    const auto median = [](const Distribution& times) {
      return times.n > 0 ? format_ms(times.median()) : "none";
    };
    note(fmt::format("DNS {}, TCP {}, TLS {}", median(result.dns_ms), median(result.connect_ms),
                     median(result.tls_ms)));
  }
  if (result.judgement && result.judgement->verdict != Verdict::pass && result.succeeded > 0 &&
      !result.info.conditions.capacity_role) {
    note(verdict_sentence(result));
  }
  return out;
}

std::string load_text(const Capacity& capacity, double load) {
  return capacity.by_rate() ? fmt::format("{:g} requests a second", load)
                            : format_count(std::llround(load)) + " at a time";
}

std::string bounds_text(const Capacity& capacity, const Bracket& bracket) {
  std::vector<std::string> parts;
  if (bracket.undecided)
    parts.push_back(load_text(capacity, *bracket.undecided) + " was undecided");
  if (bracket.failed) parts.push_back(load_text(capacity, *bracket.failed) + " failed");
  return parts.empty() ? "No higher load was tried (see --up-to)." : join(parts, ", and ") + ".";
}

std::string p99_sentence(const Capacity& capacity) {
  const Bracket& strict = capacity.at_p99;
  if (strict.passed) {
    return fmt::format("With every clause at p99: {}{}.", load_text(capacity, *strict.passed),
                       strict.confirmed ? "" : " (not confirmed)");
  }
  if (strict.points.empty() || std::ranges::any_of(strict.points, &CapacityPoint::starved)) {
    return "The capacity at p99 is not known: that takes some 370 requests at each load. The "
           "limits of this search did not allow them.";
  }
  return "With every clause at p99, no load passed: " + bounds_text(capacity, strict);
}

}  // namespace

std::vector<std::string> labels_of(const RunSummary& summary) {
  const std::vector<bool> varies = varying_traits(summary);
  std::vector<std::string> labels;
  labels.reserve(summary.results.size());
  for (const ResultSummary& result : summary.results)
    labels.push_back(label_of(result.info.conditions, varies));
  return labels;
}

bool is_sweep(const RunSummary& summary) {
  if (summary.results.empty()) return false;
  const std::vector<bool> varies = varying_traits(summary);
  return summary.results.front().info.conditions.capacity_role ||
         std::count(varies.begin() + 1, varies.end(), true) > 0;
}

std::string render_sweep_conditions(const RunSummary& summary, const Style& style) {
  std::set<std::string> shown;
  std::string out;
  for (const ResultSummary& result : summary.results) {
    if (shown.insert(result.info.conditions.target).second)
      out += render_conditions(result.info.conditions, style) + '\n';
  }
  return out +
         style.paint(
             Ink::dim,
             "Those are the first point's conditions. The others differ as their lines say.") +
         "\n\n";
}

std::string render_overview(const RunSummary& summary, const Style& style) {
  const bool tasks = summary.results.front().info.conditions.has_tasks();
  const Metric whole = tasks ? Metric::task : Metric::total;
  const auto dim = [](std::string text) { return Cell{std::move(text), Ink::dim}; };
  std::vector<Row> rows{
      {{},
       dim("First output"),
       {},
       dim(metric_title(Metric::tps)),
       dim(metric_title(whole)),
       dim("Replies"),
       {}},
      {{}, dim("median"), dim("p95"), dim("p95"), dim("p95"), dim("a second"), dim("failed")}};
  const std::vector<std::string> labels = labels_of(summary);
  const bool swept = is_sweep(summary);
  bool rough = false;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    const Row& row = rows.emplace_back(
        Row{{labels[i] + (result.info.conditions.simulated && !swept ? " (simulated)" : "")},
            {result.ttfo_ms.n > 0 ? format_ms(result.ttfo_ms.median()) : "–"},
            p95_cell(Metric::ttfo, result.ttfo_ms),
            p95_cell(Metric::tps, result.tps),
            p95_cell(whole, tasks ? result.task_ms : result.total_ms),
            {format_number(result.requests_per_s.value_or(0))},
            {fmt::format("{}/{}", format_count(result.failed), format_count(result.requests)),
             result.failed > 0 ? Ink::red : Ink::dim},
            verdict_cell(result)});
    rough = rough ||
            std::ranges::any_of(row, [](const Cell& cell) { return cell.text.starts_with('~'); });
  }
  std::string out = table(style, rows, "lrrrrrrl", "") + (rough ? rough_tail_note(style) : "");
  for (std::size_t i = 0; swept && i < labels.size(); ++i)
    out += notes_on(summary.results[i], labels[i], style);
  return out;
}

std::string render_warm_gains(const RunSummary& summary, const Style& style) {
  const std::vector<WarmGain> gains = warm_gains_in(summary.results);
  if (gains.empty()) return {};
  std::vector<bool> shown = varying_traits(summary);
  shown[3] = summary.results.front().info.conditions.input_tokens.has_value();
  shown[5] = false;
  std::vector<Row> rows{{{"Median first token", Ink::bold},
                         {"cold", Ink::dim},
                         {"warm", Ink::dim},
                         {"speed-up", Ink::dim}}};
  for (const WarmGain& gain : gains) {
    std::vector<std::string> doubts;
    if (!gain.from_results) doubts.emplace_back("3 idle requests each");
    if (gain.from_results && !gain.clear) doubts.emplace_back("too few or too noisy to be sure");
    if (!gain.hits_confirmed) doubts.emplace_back("hits not confirmed");
    rows.push_back({{label_of(summary.results[gain.result].info.conditions, shown)},
                    {format_ms(gain.cold_ttft_ms)},
                    {format_ms(gain.warm_ttft_ms)},
                    {format_number(gain.speedup()) + "×", doubts.empty() ? Ink::bold : Ink::plain},
                    {join(doubts, "; "), Ink::dim}});
  }
  return '\n' + table(style, rows, "lrrrl", "");
}

std::string render_capacities(const RunSummary& summary, const Style& style) {
  std::string out;
  for (const Capacity& capacity : capacities_in(summary.results)) {
    std::vector<bool> shown = varying_traits(summary);
    shown[0] = true;
    shown[capacity.by_rate() ? 1 : 2] = shown.back() = false;
    const std::string who = label_of(capacity.conditions, shown);
    const std::string budget = capacity.conditions.budget.value_or("");
    const Bracket& found = capacity.as_budgeted;
    const Verdict verdict = capacity.verdict();
    const std::string sentence =
        found.passed ? fmt::format("{} meets the budget {} at {}, {}. {} {}", who, budget,
                                   load_text(capacity, *found.passed),
                                   found.confirmed ? "confirmed on fresh requests"
                                                   : "which was not confirmed",
                                   bounds_text(capacity, found), p99_sentence(capacity))
                     : fmt::format("{} did not pass the budget {} at any load tried: {}", who,
                                   budget, bounds_text(capacity, found));
    out += '\n' + style.paragraph(verdict_ink(verdict),
                                  found.passed ? "CAPACITY  " : verdict_word(verdict) + "  ",
                                  sentence);
  }
  return out;
}

std::string render_sweep_warnings(const RunSummary& summary, const Style& style) {
  struct Kind {
    Warning first;
    std::vector<std::size_t> results;
  };
  std::vector<Kind> kinds;
  for (std::size_t i = 0; i < summary.results.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    // Too much load is what a search goes looking for.
    const bool overshot = result.info.conditions.capacity_role && result.judgement &&
                          result.judgement->verdict == Verdict::fail;
    for (const Warning& warning : result.warnings) {
      if (overshot && contains("few_samples bursty growing_backlog load_not_reached", warning.code))
        continue;
      const auto same = std::ranges::find_if(kinds, [&](const Kind& kind) {
        return kind.first.code == warning.code && (kind.results.back() != i) &&
               (kind.first == warning ||
                std::ranges::count(result.warnings, warning.code, &Warning::code) == 1);
      });
      (same == kinds.end() ? kinds.emplace_back(Kind{warning}) : *same).results.push_back(i);
    }
  }
  const std::vector<std::string> labels = labels_of(summary);
  std::string out;
  for (const auto& [warning, results] : kinds) {
    const std::string others =
        results.size() > 1 ? ", and " + count_of(std::ssize(results) - 1, "other point") : "";
    out += style.paragraph(
        Ink::yellow,
        "warning: ", fmt::format("({}{}) {}", labels[results.front()], others, warning.message));
  }
  return out;
}

std::string render_point(const ResultSummary& result, const Style& style) {
  const Conditions& conditions = result.info.conditions;
  const std::vector<bool> shown{true,
                                true,
                                true,
                                conditions.input_tokens.has_value(),
                                false,
                                conditions.cache_mode == "warm",
                                conditions.connections == "cold",
                                true,
                                true};
  const Cell verdict = verdict_cell(result);
  const std::string figure =
      result.ttfo_ms.n > 0 ? ", p95 first output " + p95_cell(Metric::ttfo, result.ttfo_ms).text
                           : "";
  return style.paint(Ink::dim,
                     printable(fmt::format("{}: {}{}", label_of(conditions, shown),
                                           count_of(result.requests, "request"), figure))) +
         (verdict.text.empty() ? "" : "  ") + style.paint(verdict.ink, verdict.text) + '\n';
}

}  // namespace tokenpace
