#include "commands/tune/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "commands/pick/render_candidates.h"
#include "commands/tune/wording.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"

namespace tokenpace::tune {
namespace {

using results::Cell, results::Color, results::Row, results::Style, results::dim;

std::string or_dash(std::optional<double> value, const std::function<std::string(double)>& format) {
  return value ? format(*value) : "–";
}

// A long name takes a line for each of its settings.
void add_named(std::vector<Row>& rows, Row row, std::size_t column,
               const RankedVariant& ranked_variant) {
  std::vector<std::string> parts;
  std::string_view name = ranked_variant.name();
  for (const auto& [setting, option] : ranked_variant.variant_result.settings) {
    const std::string part = fmt::format("{}={}", setting, option);
    if (!name.starts_with(part)) continue;
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    parts.push_back(part);
  }
  row[column].text = parts.empty() ? ranked_variant.name() : parts.front();
  rows.push_back(std::move(row));
  for (std::size_t i = 1; i < parts.size(); ++i)
    rows.emplace_back(column + 1).back().text = " + " + parts[i];
}

Cell change_cell(const Effects& effects, LaunchMetric launch_metric) {
  if (!effects.contains(launch_metric)) return dim("–");
  const stats::Ratio& ratio = effects.at(launch_metric);
  const bool up = ratio.interval.low > 1;
  const bool down = ratio.interval.high && ratio.interval.high < 1;
  if (!up && !down) return {change_text(ratio)};
  return {change_text(ratio), up == more_is_better(launch_metric) ? Color::green : Color::red};
}

std::string render_effects(const Tuning& tuning, Effects RankedVariant::* effects,
                           const std::string& title, const Style& style) {
  std::vector<const RankedVariant*> shown = tuning.all();
  std::erase_if(shown, [&](const RankedVariant* each) { return (each->*effects).empty(); });
  if (shown.empty()) return "";
  std::ranges::sort(shown, {}, &RankedVariant::place);
  const bool by_load =
      tuning.rule.aim == Objective::throughput || tuning.rule.aim == Objective::capacity;
  std::vector<LaunchMetric> launch_metrics{
      LaunchMetric::ttfo, LaunchMetric::tpot,
      tuning.rule.goal() == LaunchMetric::task ? LaunchMetric::task : LaunchMetric::total};
  if (by_load)
    launch_metrics = {LaunchMetric::ttfo, LaunchMetric::total, LaunchMetric::throughput,
                      LaunchMetric::capacity};
  std::erase_if(launch_metrics, [&](LaunchMetric launch_metric) {
    return std::ranges::none_of(
        shown, [&](const RankedVariant* each) { return (each->*effects).contains(launch_metric); });
  });
  std::vector<Row> rows{{{}}};
  for (const LaunchMetric launch_metric : launch_metrics)
    rows[0].push_back(dim(metric_title(launch_metric)));
  for (const RankedVariant* each : shown) {
    Row row{{}};
    for (const LaunchMetric launch_metric : launch_metrics)
      row.push_back(change_cell(each->*effects, launch_metric));
    add_named(rows, std::move(row), 0, *each);
  }
  return "\n" + style.paint(Color::bold, title) +
         style.note(
             fmt::format(", against {}, with 95% intervals", tuning.reference.value_or(""))) +
         results::table(style, rows, "lrrrr");
}

Row row_of(const RankedVariant& ranked_variant, Cell place, const Tuning& tuning, bool graded) {
  const pick::Candidate& candidate = ranked_variant.candidate;
  const auto& result = candidate.measured;
  const Metric metric = tuning.rule.latency_metric;
  Row row{std::move(place),
          {},
          results::time_cell(candidate.latency_ms),
          result && candidate.latency_ms
              ? results::p95_cell(metric, pick::latency_of(*result, metric))
              : Cell{"–"}};
  if (tuning.rule.aim == Objective::capacity)
    row.push_back(
        {or_dash(ranked_variant.capacity, [](double load) { return fmt::format("{:g}", load); })});
  if (tuning.rule.aim == Objective::throughput)
    row.push_back({or_dash(result ? result->requests_per_s : std::nullopt, format_number)});
  if (graded) {
    const auto& quality = candidate.quality;
    row.push_back({quality ? fmt::format("{}/{}", quality->right(), quality->grades.size()) : "–"});
  }
  row.push_back(results::time_cell(ranked_variant.cold_start_ms));
  row.push_back(
      {or_dash(ranked_variant.peak_mb, [](double mb) { return format_number(mb) + " MB"; })});
  row.push_back({state_text(ranked_variant), ranked_variant.failure ? Color::red : Color::dim});
  return row;
}

std::string render_ranking(const Tuning& tuning, const Style& style) {
  const bool graded = std::ranges::any_of(
      tuning.all(), [](const RankedVariant* each) { return each->candidate.quality.has_value(); });
  std::vector<Row> rows{{{}, {}, dim(results::metric_title(tuning.rule.latency_metric)), {}},
                        {{}, {}, dim("median"), dim("p95")}};
  const auto add_column = [&](const char* upper, const char* lower) {
    rows[0].push_back(dim(upper));
    rows[1].push_back(dim(lower));
  };
  if (tuning.rule.aim == Objective::capacity) add_column("Capacity", "at least");
  if (tuning.rule.aim == Objective::throughput) add_column("Requests", "per second");
  if (graded) add_column("Right", "answers");
  add_column("Cold", "start");
  add_column("Peak", "RAM");
  const std::string alignment = "ll" + std::string(rows[0].size() - 2, 'r') + "l";
  for (std::size_t place = 1; const RankedVariant* each : tuning.all()) {
    Cell mark{std::to_string(place), Color::green};
    if (place++ > tuning.ranked.size()) {
      const results::Verdict verdict = each->candidate.verdict;
      mark = {verdict == results::Verdict::fail ? "✗" : "?", results::verdict_color(verdict)};
      if (each->variant_result.outcome != VariantOutcome::finalist)
        mark = {each->failure ? "✗" : "", Color::red};
    }
    add_named(rows, row_of(*each, std::move(mark), tuning, graded), 1, *each);
  }
  return "\n" + results::table(style, rows, alignment) + results::rough_tail_note(rows, style) +
         style.note("  Not all were timed in the same rounds: compare them by their effects.");
}

// Logs that end alike, but for their times and ports, are shown once.
std::string render_log(const std::string& log, std::set<std::string>& seen, const Style& style) {
  constexpr std::size_t most_lines = 8;
  const std::vector<std::string_view> lines = split(log, '\n');
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), most_lines)))
    shown += style.note("    | " + printable(line));
  std::string letters = shown;
  std::erase_if(letters, is_digit);
  if (log.empty()) return style.note("    Its log is empty.");
  return seen.insert(letters).second ? shown : style.note("    Its log ends like one above.");
}

std::string render_reasons(const Tuning& tuning, const Style& style) {
  std::string out;
  std::set<std::string> logs;
  for (const RankedVariant* each : tuning.all()) {
    const std::vector<std::string> reasons = reasons_for(*each, tuning);
    if (reasons.empty()) continue;
    out += style.paragraph(Color::plain, "  ", each->name() + ": " + join(reasons, " "));
    if (each->failure) out += render_log(each->failure->log.value_or(""), logs, style);
  }
  return out.empty() ? "" : "\n" + out;
}

}  // namespace

std::string render_launch(const Launch& launch, const Style& style) {
  if (launch.failure) return style.paint(Color::red, printable(launch.cause.value_or(""))) + "\n";
  std::vector<std::string> parts;
  if (launch.cold_start_ms) parts.push_back("cold start " + format_ms(*launch.cold_start_ms));
  for (const auto& [launch_metric, value] : launch.launch_metrics) {
    if (launch_metric == LaunchMetric::ttfo || launch_metric == LaunchMetric::total)
      parts.push_back(lower(metric_title(launch_metric)) + " " + format_ms(value));
  }
  if (launch.capacity) {
    const auto& passed = launch.capacity->as_budgeted.passed;
    parts.push_back(passed ? fmt::format("capacity {:g}", *passed) : "no load passed");
  } else if (launch.failed > 0) {
    parts.push_back(fmt::format("{} of {} failed", launch.failed, launch.requests));
  }
  return join(parts, ", ") + "\n";
}

std::string render_tuning(const Tuning& tuning, const Style& style) {
  std::string out =
      results::render_facts(facts_of(tuning), style) +
      render_effects(tuning, &RankedVariant::screened, "Each setting", style) +
      render_effects(tuning, &RankedVariant::confirmed, "The finalists, measured again", style);
  if (tuning.reference) out += render_ranking(tuning, style);
  out +=
      render_reasons(tuning, style) + "\n" + results::render_headline(headline_of(tuning), style);
  if (const RankedVariant* winner = tuning.winner())
    out += "\n" + winner->variant_result.command + "\n";
  return out;
}

}  // namespace tokenpace::tune
