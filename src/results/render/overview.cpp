#include "results/render/overview.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/units.h"
#include "model/source.h"
#include "results/render/labels.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"
#include "results/summary/capacity.h"
#include "results/summary/warm_gain.h"

namespace tokenpace::results {
namespace {

Cell verdict_cell(const ResultSummary& result) {
  if (result.chosen_by_outcome) return {};
  if (result.over_own_limit > 0 && result.over_own_limit == result.requests)
    return {"OVER OWN LIMIT", Color::yellow};
  if (result.succeeded == 0 && result.unfinished > 0) return {"UNFINISHED", Color::yellow};
  if (result.succeeded == 0) return {result.requests == 0 ? "NOT RUN" : "ALL FAILED", Color::red};
  if (!result.judgement) return {};
  const Verdict verdict = result.judgement->verdict;
  const bool backlog = verdict == Verdict::fail && result.backlog_ms_per_s;
  return {verdict_word(verdict) + (backlog ? " (backlog)" : ""), verdict_color(verdict)};
}

// What a line of the table leaves out, and a result's own page would have said.
std::string notes_on(const ResultSummary& result, const std::string& label, const Style& style) {
  std::string out;
  const auto note = [&](const std::string& text) {
    out += style.paragraph(Color::dim, "  " + label + ": ", text);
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
  if (capacity.conditions.trace) return fmt::format("{:g}× speed", load);
  return capacity.by_rate() ? fmt::format("{:g} {}s per second", load, noun_of(capacity.conditions))
                            : "concurrency " + format_count(std::llround(load));
}

std::string bounds_text(const Capacity& capacity, const Bracket& bracket) {
  std::vector<std::string> parts;
  if (bracket.undecided)
    parts.push_back("was undecided at " + load_text(capacity, *bracket.undecided));
  if (bracket.failed) parts.push_back("failed at " + load_text(capacity, *bracket.failed));
  return parts.empty() ? "No higher load was tried (see --up-to)."
                       : "It " + join(parts, ", and ") + ".";
}

std::string p99_sentence(const Capacity& capacity) {
  const Bracket& strict = capacity.at_p99;
  if (strict.passed) {
    return fmt::format("If 99% of requests must meet the budget: {}{}.",
                       load_text(capacity, *strict.passed),
                       strict.confirmed ? "" : " (not confirmed)");
  }
  if (strict.points.empty() || std::ranges::any_of(strict.points, &CapacityPoint::starved)) {
    return "The capacity at p99 is not known: that takes some 370 requests at each load. The "
           "limits of this search did not allow them.";
  }
  return "If 99% of requests must meet the budget, no load passed. " +
         bounds_text(capacity, strict);
}

}  // namespace

std::string render_sweep_conditions(const RunSummary& summary, const Style& style) {
  if (made_by(summary.run, Source::serve))
    return style.paint(Color::bold, "Live traffic through the gateway") +
           style.paint(Color::dim, "  run " + summary.run.id) + "\n\n";
  std::set<std::string> shown;
  std::string out;
  for (const ResultSummary& result : summary.results) {
    if (shown.insert(result.info.conditions.target).second)
      out += render_conditions(result.info.conditions, style) + '\n';
  }
  return out +
         style.paint(
             Color::dim,
             "Those are the conditions of the first row. Each row's name says how it differs.") +
         "\n\n";
}

std::vector<Row> overview_rows(const RunSummary& summary) {
  const auto all = [&](const auto& test) {
    return !summary.results.empty() &&
           std::ranges::all_of(summary.results, [&](const ResultSummary& result) {
             return std::invoke(test, result.info.conditions);
           });
  };
  const bool tasks = all(&Conditions::has_tasks);
  const Metric whole = tasks ? Metric::task : Metric::total;
  const bool sounds = all(first_output_is_sound);
  const Metric flow = sounds ? Metric::stall : Metric::tps;
  const bool flows = sounds || !all(std::not_fn(&Conditions::generates));
  const bool turns = all([](const Conditions& own) { return noun_of(own) == "turn"; });
  std::vector<Row> rows{
      header_row({"", sounds ? "First sound" : "First output", "", flows ? metric_title(flow) : "",
                  turns && !tasks ? "Whole turn" : metric_title(whole), turns ? "Turns" : "Replies",
                  ""}),
      header_row({"", "median", "p95", flows ? "p95" : "", "p95", "per second", "failed"})};
  const std::vector<std::string> labels = labels_of(summary);
  // A sweep and a report say above the table what was simulated, where all was.
  const bool said = (is_sweep(summary) || summary.selection) &&
                    std::ranges::all_of(summary.results,
                                        [](const ResultSummary& result) {
                                          return result.info.conditions.simulated;
                                        }) &&
                    !varying_traits(summary.results)[trait::target];
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    rows.push_back(
        {{labels[i] + (result.info.conditions.simulated && !said ? " (simulated)" : "")},
         {result.ttfo_ms.n > 0 ? format_ms(result.ttfo_ms.median()) : "–"},
         p95_cell(Metric::ttfo, result.ttfo_ms),
         flows ? p95_cell(flow, result.figures_of(flow)) : Cell{},
         p95_cell(whole, tasks || result.info.conditions.operation() == Operation::task
                             ? result.task_ms
                             : result.total_ms),
         {result.requests_per_s ? format_number(*result.requests_per_s) : "–"},
         {fmt::format("{}/{}", format_count(result.failed), format_count(result.requests)),
          result.failed > 0 ? Color::red : Color::dim},
         verdict_cell(result)});
  }
  return rows;
}

std::vector<Row> with_one_header(std::vector<Row> overview) {
  for (std::size_t i = 1; i < overview[0].size(); ++i) {
    const std::string& above = overview[0][i == 2 ? 1 : i].text;
    overview[1][i].text = trim(above + " " + overview[1][i].text);
  }
  overview.erase(overview.begin());
  return overview;
}

std::string render_overview(const RunSummary& summary, const Style& style) {
  const std::vector<Row> rows = overview_rows(summary);
  std::string out = table(style, rows, overview_alignment, "") + rough_tail_note(rows, style);
  if (summary.selection || !is_sweep(summary)) return out;
  const std::vector<std::string> labels = labels_of(summary);
  for (std::size_t i = 0; i < labels.size(); ++i)
    out += notes_on(summary.results[i], labels[i], style);
  return out;
}

std::string render_warm_gains(const RunSummary& summary, const Style& style) {
  const std::vector<WarmGain> gains = warm_gains_in(summary.results);
  if (gains.empty()) return {};
  Traits shown = varying_traits(summary.results).reset(trait::cache);
  shown[trait::input] = summary.results.front().info.conditions.input_tokens.has_value();
  std::vector<Row> rows{
      {{"Median first token", Color::bold}, dim("cold"), dim("warm"), dim("speed-up")}};
  for (const WarmGain& gain : gains) {
    std::vector<std::string> doubts;
    if (!gain.from_results) doubts.emplace_back("3 idle requests each");
    if (gain.from_results && !gain.clear) doubts.emplace_back("too few or too noisy to be sure");
    if (!gain.hits_confirmed) doubts.emplace_back("hits not confirmed");
    rows.push_back(
        {{label_of(summary.results[gain.result].info, shown)},
         {format_ms(gain.cold_ttft_ms)},
         {format_ms(gain.warm_ttft_ms)},
         {format_number(gain.speedup()) + "×", doubts.empty() ? Color::bold : Color::plain},
         {join(doubts, "; "), Color::dim}});
  }
  return '\n' + table(style, rows, "lrrrl", "");
}

std::string capacity_sentence(const Capacity& capacity, const RunSummary& summary) {
  const Traits shown = varying_traits(summary.results)
                           .set(trait::target)
                           .reset(trait::role)
                           .reset(capacity.by_rate() ? trait::rate : trait::concurrency);
  const std::string who = label_of({.conditions = capacity.conditions}, shown);
  const std::string budget = capacity.conditions.budget.value_or("");
  const Bracket& found = capacity.as_budgeted;
  if (const auto stalled = std::ranges::find_if(found.points, &CapacityPoint::stalls);
      stalled != found.points.end()) {
    return fmt::format(
        "{} stalls even with no load, so no load was shown to meet the budget {}. {}", who, budget,
        verdict_sentence(summary.results[stalled->result]));
  }
  if (!found.passed)
    return fmt::format("{} did not pass the budget {} at any load tried. {}", who, budget,
                       bounds_text(capacity, found));
  std::string covered;
  for (const CapacityPoint& point : found.points) {
    if (point.confirming && point.verdict == Verdict::pass && point.load == found.passed)
      covered = coverage_sentence(summary.results[point.result]) + " ";
  }
  return fmt::format("{} meets the budget {} at {}, {}. {}{} {}", who, budget,
                     load_text(capacity, *found.passed),
                     found.confirmed ? "confirmed on fresh requests" : "which was not confirmed",
                     covered, bounds_text(capacity, found), p99_sentence(capacity));
}

std::string render_capacities(const RunSummary& summary, const Style& style) {
  std::string out;
  for (const Capacity& capacity : capacities_in(summary.results)) {
    const Verdict verdict = capacity.verdict();
    out += '\n' +
           style.paragraph(verdict_color(verdict),
                           verdict == Verdict::pass ? "CAPACITY  " : verdict_word(verdict) + "  ",
                           capacity_sentence(capacity, summary));
  }
  return out;
}

std::string render_point(const ResultSummary& result, const Style& style) {
  const Conditions& conditions = result.info.conditions;
  Traits shown = Traits().set().reset(trait::output);
  shown[trait::input] = conditions.input_tokens.has_value();
  shown[trait::cache] = conditions.cache_mode == "warm";
  shown[trait::connections] = conditions.connections == "cold";
  const Cell verdict = verdict_cell(result);
  const std::string figure =
      result.ttfo_ms.n > 0
          ? fmt::format(", p95 {} {}", lower(metric_title(Metric::ttfo, conditions)),
                        p95_cell(Metric::ttfo, result.ttfo_ms).text)
          : "";
  return style.paint(Color::dim, printable(fmt::format(
                                     "{}: {}{}", label_of(result.info, shown),
                                     count_of(result.requests, noun_of(conditions)), figure))) +
         (verdict.text.empty() ? "" : "  ") + style.paint(verdict.color, verdict.text) + '\n';
}

}  // namespace tokenpace::results
