#include "results/render/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.h"
#include "base/url.h"
#include "results/render/headline.h"
#include "results/render/stage_table.h"
#include "results/render/wording.h"

namespace tokenpace::results {
namespace {

constexpr std::string_view none = "–";

// The slow tail of a rate is its low end. A tail is bounded once its slow side is.
struct Tail {
  const Percentile& percentile;
  bool bounded;
};

Tail tail_of(Metric metric, const Distribution& figures, int percent) {
  const bool rate = metric == Metric::tps;
  const Percentile& tail = figures.at(rate ? 100 - percent : percent);
  return {.percentile = tail,
          .bounded = (rate ? tail.interval.low : tail.interval.high).has_value()};
}

Row figures_row(Metric metric, const Distribution& figures) {
  const Cell blank{std::string(none), Color::dim};
  if (figures.n == 0) return {{metric_title(metric)}, blank, blank, {}, blank, blank};
  const auto figure = [&](std::optional<double> value) {
    return value ? metric_figure(metric, *value) : "?";
  };
  const stats::Interval& interval = tail_of(metric, figures, 95).percentile.interval;
  const Tail p99 = tail_of(metric, figures, 99);
  return {{metric_title(metric)},
          {figure(figures.median())},
          p95_cell(metric, figures),
          {figure(interval.low) + " to " + figure(interval.high), Color::dim},
          p99.bounded ? Cell{figure(p99.percentile.value)} : blank,
          {figure(metric == Metric::tps ? figures.min : figures.max)}};
}

bool output_lags(const ResultSummary& summary) {
  return summary.ttfo_ms.n != summary.ttft_ms.n || summary.ttfo_ms.mean != summary.ttft_ms.mean;
}

std::string figures_table(const ResultSummary& summary, const Style& style) {
  std::vector<Row> rows{header_row({"", "median", "p95", "95% interval", "p99", "worst"})};
  const auto add_titled = [&](std::string title, const Distribution& figures) {
    if (figures.n > 0)
      rows.emplace_back(figures_row(Metric::ttft, figures)).front().text = std::move(title);
  };
  const Conditions& conditions = summary.info.conditions;
  const auto add = [&](Metric metric, const Distribution& figures) {
    rows.emplace_back(figures_row(metric, figures)).front().text = metric_title(metric, conditions);
  };
  const Metric first = first_metric_of(conditions);
  add(first, summary.figures_of(first));
  // The wait for a whole reply follows its length far more than the cache.
  if (conditions.generates() && summary.hit_ttft_ms.n > 0 &&
      (conditions.stream || !conditions.route) &&
      (summary.miss_ttft_ms.n > 0 || conditions.cache_mode != "cold")) {
    add_titled(
        "  " + count_of(summary.hit_ttft_ms.n, conditions.route ? "prefix hit" : "cache hit"),
        summary.hit_ttft_ms);
    add_titled(fmt::format("  {} not cached", format_count(summary.miss_ttft_ms.n)),
               summary.miss_ttft_ms);
  }
  if (summary.cap_wait_ms.max > 0)
    add_titled("  wait for the concurrency limit", summary.cap_wait_ms);
  if (conditions.connections == "cold") {
    add_titled("  DNS", summary.dns_ms);
    add_titled("  TCP", summary.connect_ms);
    add_titled("  TLS", summary.tls_ms);
  }
  if (first == Metric::ttft && output_lags(summary)) add(Metric::ttfo, summary.ttfo_ms);
  if (first == Metric::ttft ||
      (first == Metric::ttfo && conditions.operation() != Operation::transcription))
    add(Metric::total, summary.total_ms);
  if (conditions.stream && conditions.generates()) {
    add(Metric::tps, summary.tps);
    add(Metric::tpot, summary.tpot_ms);
    add(Metric::gap, summary.max_gap_ms);
  }
  if (summary.stall_ms.n > 0) add(Metric::stall, summary.stall_ms);
  if (conditions.operation() == Operation::realtime && summary.connect_ms.n > 0)
    add_titled("session set-up, before speech", summary.connect_ms);
  if (conditions.has_tasks() || (summary.task_ms.n > 0 && conditions.generates()))
    add(Metric::task, summary.task_ms);
  if (conditions.think_time_ms) rows.back().front().text = "Conversation";
  return table(style, rows, "lrrlrr") + rough_tail_note(rows, style);
}

double first_output_limit(const ResultSummary& summary) {
  double limit = HUGE_VAL;
  if (!summary.judgement) return limit;
  for (const ClauseVerdict& judged : summary.judgement->clauses) {
    const Metric metric = judged.clause.metric;
    if (metric == Metric::ttfo || (metric == Metric::ttft && !output_lags(summary))) {
      limit = std::min(limit, judged.clause.limit);
    }
  }
  return limit;
}

std::string histogram(const ResultSummary& summary, const Style& style) {
  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::int64_t height = 3;
  constexpr std::size_t width = 48;
  constexpr std::size_t margin = 19;
  const Histogram& bins = summary.first_output;
  const Conditions& conditions = summary.info.conditions;
  Metric metric = first_metric_of(conditions);
  if (metric == Metric::ttft && output_lags(summary) && summary.ttfo_ms.n > 0)
    metric = Metric::ttfo;
  if (metric == Metric::ttfo && summary.ttfo_ms.n == 0) metric = Metric::ttft;
  if (format_ms(bins.low) == format_ms(bins.high)) return {};
  const double limit = first_output_limit(summary);
  const std::int64_t tallest = std::ranges::max(bins.counts);
  const double step = (bins.high - bins.low) / static_cast<double>(bins.counts.size());

  std::string out = "\n";
  for (std::int64_t line = height - 1; line >= 0; --line) {
    const std::string title = line == 0 ? metric_title(metric, conditions) : "";
    out += fmt::format("  {:{}}", title, margin - 2);
    for (std::size_t bin = 0; bin < bins.counts.size(); ++bin) {
      const std::int64_t eighths = ((bins.counts[bin] * height * 8) + tallest - 1) / tallest;
      const std::int64_t filled = std::clamp<std::int64_t>(eighths - (line * 8), 0, 8);
      std::string bar;
      for (std::size_t i = 0; i < width / bins.counts.size(); ++i) bar += blocks.at(filled);
      const bool late = bins.low + (step * (static_cast<double>(bin) + 0.5)) > limit;
      out += filled == 0 ? bar : style.paint(late ? Color::red : Color::cyan, bar);
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  const std::string low = format_ms(bins.low);
  const std::string high = format_ms(bins.high) + (bins.clipped ? " and over" : "");
  return out + std::string(margin, ' ') +
         style.note(fmt::format("{}{:>{}}", low, high, width - low.size()));
}

std::string verdict_mark(Verdict verdict) {
  return std::array{"✓", "?", "✗"}.at(static_cast<std::size_t>(verdict));
}

std::string clauses_table(const ResultSummary& summary, const Judgement& judgement,
                          const Style& style) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < judgement.clauses.size(); ++i) {
    const ClauseVerdict& judged = judgement.clauses[i];
    const Clause& clause = judged.clause;
    const std::optional<double>& observed = summary.observed[i];
    std::string wanted =
        fmt::format("p{} ≤ {}", clause.percentile, format_duration(from_ms(clause.limit)));
    if (clause.metric == Metric::tps)
      wanted = fmt::format("p{} ≥ {} /s", clause.percentile, clause.limit);
    if (clause.metric == Metric::success) wanted = fmt::format("≥ {}%", clause.percentile);
    const std::int64_t hidden = std::llround(judged.stalls.hidden_misses);
    rows.push_back(
        {{fmt::format("{} {}", verdict_mark(judged.verdict),
                      metric_title(clause.metric, summary.info.conditions)),
          verdict_color(judged.verdict)},
         {wanted},
         {observed ? metric_figure(clause.metric, *observed) : std::string(none)},
         {fmt::format(
              "{} of {} missed{}{}", format_count(judged.misses), format_count(judged.requests),
              judged.untimed > 0 ? fmt::format("; {} not timed", format_count(judged.untimed)) : "",
              hidden > 0 ? fmt::format("; stalls hid {} more", format_count(hidden)) : ""),
          Color::dim}});
  }
  if (const auto& probes = judgement.probes) {
    const Verdict verdict = judgement.probes_verdict();
    rows.push_back({{verdict_mark(verdict) + " Stall probes", verdict_color(verdict)},
                    {"no load"},
                    {count_of(judgement.probe_findings.stalls, "stall")},
                    {fmt::format("{} of {} missed", format_count(probes->misses),
                                 format_count(probes->requests)),
                     Color::dim}});
  }
  return table(style, rows, "llrl");
}

std::string totals(const ResultSummary& summary) {
  std::string text = count_of(summary.requests, noun_of(summary.info.conditions));
  if (const auto& seconds = summary.duration_s)
    text += " in " + (*seconds < 1'000 ? format_ms(*seconds * 1e3)
                                       : format_duration(from_ms(*seconds * 1e3)));
  if (summary.info.conditions.has_tasks())
    text += fmt::format(" ({})", count_of(summary.task_ms.n, summary.info.conditions.steps ||
                                                                     summary.info.conditions.trace
                                                                 ? "whole task"
                                                                 : "whole conversation"));
  if (summary.over_http2 > 0)
    text += summary.over_http2 == summary.requests ? " over HTTP/2" : ", some over HTTP/2";
  for (const Failure& failure : summary.failures) {
    const bool by_code = failure.status == Status::http_error && failure.http_status;
    text += fmt::format(", {} failed{} ({})", format_count(failure.count),
                        failure.stage ? " at " + *failure.stage : "",
                        by_code ? fmt::format("HTTP {}", *failure.http_status)
                                : std::string(name_of(failure.status)));
  }
  if (summary.unfinished > 0)
    text += fmt::format(", {} unfinished", format_count(summary.unfinished));
  if (summary.cancelled > 0) text += fmt::format(", {} cancelled", format_count(summary.cancelled));
  if (summary.judgement && summary.judgement->probes) text += ", not counting a pause for probes";
  if (summary.info.ending == StopReason::partial) text += " (PARTIAL)";
  if (summary.succeeded == 0 || !summary.duration_s || summary.info.conditions.every_ms)
    return text;
  if (!summary.info.conditions.generates())
    return text + fmt::format("; {} per second", format_number(summary.requests_per_s.value_or(0)));
  return text + fmt::format("; {} replies and {} tokens per second",
                            format_number(summary.requests_per_s.value_or(0)),
                            format_number(summary.output_tokens_per_s.value_or(0)));
}

std::string title_of(const Conditions& conditions) {
  std::string title = conditions.target;
  if (conditions.model && conditions.model != conditions.target) title += "  " + *conditions.model;
  return printable(title);
}

}  // namespace

Color verdict_color(Verdict verdict) {
  return std::array{Color::green, Color::yellow, Color::red}.at(static_cast<std::size_t>(verdict));
}

std::string verdict_word(Verdict verdict) {
  return std::array{"PASS", "UNDECIDED", "FAIL"}.at(static_cast<std::size_t>(verdict));
}

Cell p95_cell(Metric metric, const Distribution& figures) {
  if (figures.n == 0) return {std::string(none), Color::dim};
  const Tail p95 = tail_of(metric, figures, 95);
  const std::string text = metric_figure(metric, p95.percentile.value);
  return p95.bounded ? Cell{text, Color::bold} : Cell{"~" + text};
}

std::string rough_tail_note(const std::vector<Row>& rows, const Style& style) {
  const auto is_rough = [](const Cell& cell) { return cell.text.starts_with('~'); };
  for (const Row& row : rows) {
    if (std::any_of(row.begin() + 1, row.end(), is_rough))
      return style.note("  ~ too few independent requests: the true figure may be worse");
  }
  return {};
}

std::string render_heading(const Conditions& conditions, const Style& style) {
  return style.paint(Color::bold, title_of(conditions)) +
         (conditions.simulated ? "  " + style.paint(Color::yellow, "(simulated)") : "") + '\n' +
         render_facts({{"Stages", conditions.stages.value_or("")},
                       {"Requests", describe_requests(conditions)},
                       {"Load", describe_load(conditions)}},
                      style);
}

std::string render_conditions(const Conditions& conditions, const Style& style) {
  if (conditions.imported || conditions.continuous()) return render_heading(conditions, style);
  return render_heading(conditions, style) +
         style.paragraph(Color::dim, "  Stops     ", describe_limits(conditions));
}

std::string render_findings(const ResultSummary& summary, const Style& style) {
  constexpr std::int64_t fewest_for_a_histogram = 5;
  std::string out = style.paragraph(Color::dim, "  Measured  ", totals(summary));
  if (summary.succeeded == 0) return out;
  out += render_facts(
      {{"Lengths", describe_sizes(summary)}, {"Streaming", describe_streaming(summary)}}, style);
  out += '\n' + figures_table(summary, style);
  if (summary.succeeded >= fewest_for_a_histogram && !summary.first_output.counts.empty())
    out += histogram(summary, style);
  out += render_stages(summary, style);
  if (const auto& judgement = summary.judgement) {
    out += '\n' + clauses_table(summary, *judgement, style) + '\n';
    out += style.paragraph(verdict_color(judgement->verdict),
                           verdict_word(judgement->verdict) + "  ", verdict_sentence(summary));
  }
  return out;
}

std::string render_warnings(const ResultSummary& summary, const Style& style) {
  std::string out;
  for (const Warning& warning : summary.warnings) {
    out += style.paragraph(Color::yellow, "warning: ", warning.message);
  }
  return out;
}

std::string render_error(const Error& error, const Style& style) {
  return style.paragraph(Color::red, "error: ", without_passwords(error.what())) +
         style.paragraph(Color::plain, "       ", error.fix());
}

}  // namespace tokenpace::results
