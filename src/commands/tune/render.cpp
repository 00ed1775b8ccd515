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

std::string or_dash(std::optional<double> value, const std::function<std::string(double)>& format) {
  return value ? format(*value) : "–";
}

// A long name takes a line for each of its settings.
void add_named(std::vector<results::Row>& rows, results::Row row, std::size_t column,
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

results::Cell change_cell(const Effects& effects, LaunchMetric launch_metric) {
  if (!effects.contains(launch_metric)) return results::dim("–");
  const stats::Ratio& ratio = effects.at(launch_metric);
  const bool up = ratio.interval.low > 1;
  const bool down = ratio.interval.high && ratio.interval.high < 1;
  if (!up && !down) return {change_text(ratio)};
  return {change_text(ratio),
          up == more_is_better(launch_metric) ? results::Color::green : results::Color::red};
}

std::string render_effects(const Tuning& tuning, Effects RankedVariant::* effects,
                           const std::string& title, const results::Style& style) {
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
  std::vector<results::Row> rows{{{}}};
  for (const LaunchMetric launch_metric : launch_metrics)
    rows[0].push_back(results::dim(metric_title(launch_metric)));
  for (const RankedVariant* each : shown) {
    results::Row row{{}};
    for (const LaunchMetric launch_metric : launch_metrics)
      row.push_back(change_cell(each->*effects, launch_metric));
    add_named(rows, std::move(row), 0, *each);
  }
  return "\n" + style.paint(results::Color::bold, title) +
         style.paint(results::Color::dim, fmt::format(", against {}, with 95% intervals",
                                                      tuning.reference.value_or(""))) +
         "\n" + results::table(style, rows, "lrrrr");
}

results::Row row_of(const RankedVariant& ranked_variant, results::Cell place, const Tuning& tuning,
                    bool graded) {
  const pick::Candidate& candidate = ranked_variant.candidate;
  const auto& result = candidate.measured;
  const Metric metric = tuning.rule.latency_metric;
  results::Row row{std::move(place),
                   {},
                   {or_dash(candidate.latency_ms, format_ms)},
                   result && candidate.latency_ms
                       ? results::p95_cell(metric, pick::latency_of(*result, metric))
                       : results::Cell{"–"}};
  if (tuning.rule.aim == Objective::capacity)
    row.push_back(
        {or_dash(ranked_variant.capacity, [](double load) { return fmt::format("{:g}", load); })});
  if (tuning.rule.aim == Objective::throughput)
    row.push_back({or_dash(result ? result->requests_per_s : std::nullopt, format_number)});
  if (graded) {
    const auto& quality = candidate.quality;
    row.push_back({quality ? fmt::format("{}/{}", quality->right(), quality->grades.size()) : "–"});
  }
  row.push_back({or_dash(ranked_variant.cold_start_ms, format_ms)});
  row.push_back(
      {or_dash(ranked_variant.peak_mb, [](double mb) { return format_number(mb) + " MB"; })});
  row.push_back({state_text(ranked_variant),
                 ranked_variant.failure ? results::Color::red : results::Color::dim});
  return row;
}

std::string render_ranking(const Tuning& tuning, const results::Style& style) {
  const bool graded = std::ranges::any_of(
      tuning.all(), [](const RankedVariant* each) { return each->candidate.quality.has_value(); });
  std::vector<results::Row> rows{
      {{}, {}, results::dim(results::metric_title(tuning.rule.latency_metric)), {}},
      {{}, {}, results::dim("median"), results::dim("p95")}};
  const auto add_column = [&](const char* upper, const char* lower) {
    rows[0].push_back(results::dim(upper));
    rows[1].push_back(results::dim(lower));
  };
  if (tuning.rule.aim == Objective::capacity) add_column("Capacity", "at least");
  if (tuning.rule.aim == Objective::throughput) add_column("Requests", "per second");
  if (graded) add_column("Right", "answers");
  add_column("Cold", "start");
  add_column("Peak", "RAM");
  const std::string alignment = "ll" + std::string(rows[0].size() - 2, 'r') + "l";
  for (std::size_t place = 1; const RankedVariant* each : tuning.all()) {
    results::Cell mark{std::to_string(place), results::Color::green};
    if (place++ > tuning.ranked.size()) {
      const results::Verdict verdict = each->candidate.verdict;
      mark = {verdict == results::Verdict::fail ? "✗" : "?", results::verdict_color(verdict)};
      if (each->variant_result.outcome != VariantOutcome::finalist)
        mark = {each->failure ? "✗" : "", results::Color::red};
    }
    add_named(rows, row_of(*each, std::move(mark), tuning, graded), 1, *each);
  }
  return "\n" + results::table(style, rows, alignment) +
         (results::has_rough_tail(rows) ? results::rough_tail_note(style) : "") +
         style.paint(results::Color::dim,
                     "  Not all were timed in the same rounds: compare them by their effects.") +
         "\n";
}

// Logs that end alike, but for their times and ports, are shown once.
std::string render_log(const std::string& log, std::set<std::string>& seen,
                       const results::Style& style) {
  constexpr std::size_t most_lines = 8;
  const std::vector<std::string_view> lines = split(log, '\n');
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), most_lines)))
    shown += style.paint(results::Color::dim, "    | " + printable(line)) + "\n";
  std::string letters = shown;
  std::erase_if(letters, is_digit);
  if (log.empty()) return style.paint(results::Color::dim, "    Its log is empty.") + "\n";
  return seen.insert(letters).second
             ? shown
             : style.paint(results::Color::dim, "    Its log ends like one above.") + "\n";
}

std::string render_reasons(const Tuning& tuning, const results::Style& style) {
  std::string out;
  std::set<std::string> logs;
  for (const RankedVariant* each : tuning.all()) {
    const std::vector<std::string> reasons = reasons_for(*each, tuning);
    if (reasons.empty()) continue;
    out += style.paragraph(results::Color::plain, "  ", each->name() + ": " + join(reasons, " "));
    if (each->failure) out += render_log(each->failure->log.value_or(""), logs, style);
  }
  return out.empty() ? "" : "\n" + out;
}

}  // namespace

std::string render_launch(const Launch& launch, const results::Style& style) {
  if (launch.failure)
    return style.paint(results::Color::red, printable(launch.cause.value_or(""))) + "\n";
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

std::string render_tuning(const Tuning& tuning, const results::Style& style) {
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
