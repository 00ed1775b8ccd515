#include "commands/tune/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "commands/pick/render_candidates.h"
#include "commands/tune/wording.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"

namespace tokenpace {
namespace {

std::string or_dash(std::optional<double> value, const std::function<std::string(double)>& format) {
  return value ? format(*value) : "–";
}

// A long name takes a line for each of its settings.
void add_named(std::vector<Row>& rows, Row row, std::size_t column, const Standing& standing) {
  std::vector<std::string> parts;
  std::string_view name = standing.name();
  for (const auto& [setting, option] : standing.entrant.settings) {
    const std::string part = fmt::format("{}={}", setting, option);
    if (!name.starts_with(part)) continue;
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    parts.push_back(part);
  }
  row[column].text = parts.empty() ? standing.name() : parts.front();
  rows.push_back(std::move(row));
  for (std::size_t i = 1; i < parts.size(); ++i)
    rows.emplace_back(column + 1).back().text = " + " + parts[i];
}

Cell change_cell(const Effects& effects, Gauge gauge) {
  if (!effects.contains(gauge)) return dim("–");
  const stats::Ratio& ratio = effects.at(gauge);
  const bool up = ratio.interval.low > 1;
  const bool down = ratio.interval.high && ratio.interval.high < 1;
  if (!up && !down) return {change_text(ratio)};
  return {change_text(ratio), up == more_is_better(gauge) ? Ink::green : Ink::red};
}

std::string render_effects(const Tuning& tuning, Effects Standing::* effects,
                           const std::string& title, const Style& style) {
  std::vector<const Standing*> shown = tuning.all();
  std::erase_if(shown, [&](const Standing* each) { return (each->*effects).empty(); });
  if (shown.empty()) return "";
  std::ranges::sort(shown, {}, &Standing::place);
  const bool by_load = tuning.rule.aim == Aim::throughput || tuning.rule.aim == Aim::capacity;
  std::vector<Gauge> gauges{Gauge::ttfo, Gauge::tpot,
                            tuning.rule.goal() == Gauge::task ? Gauge::task : Gauge::total};
  if (by_load) gauges = {Gauge::ttfo, Gauge::total, Gauge::throughput, Gauge::capacity};
  std::erase_if(gauges, [&](Gauge gauge) {
    return std::ranges::none_of(
        shown, [&](const Standing* each) { return (each->*effects).contains(gauge); });
  });
  std::vector<Row> rows{{{}}};
  for (const Gauge gauge : gauges) rows[0].push_back(dim(gauge_title(gauge)));
  for (const Standing* each : shown) {
    Row row{{}};
    for (const Gauge gauge : gauges) row.push_back(change_cell(each->*effects, gauge));
    add_named(rows, std::move(row), 0, *each);
  }
  return "\n" + style.paint(Ink::bold, title) +
         style.paint(Ink::dim, fmt::format(", against {}, with 95% intervals",
                                           tuning.reference.value_or(""))) +
         "\n" + table(style, rows, "lrrrr");
}

Row row_of(const Standing& standing, Cell place, const Tuning& tuning, bool graded) {
  const Candidate& candidate = standing.candidate;
  const auto& result = candidate.measured;
  const Metric metric = tuning.rule.latency_metric;
  Row row{
      std::move(place),
      {},
      {or_dash(candidate.latency_ms, format_ms)},
      result && candidate.latency_ms ? p95_cell(metric, latency_of(*result, metric)) : Cell{"–"}};
  if (tuning.rule.aim == Aim::capacity)
    row.push_back(
        {or_dash(standing.capacity, [](double load) { return fmt::format("{:g}", load); })});
  if (tuning.rule.aim == Aim::throughput)
    row.push_back({or_dash(result ? result->requests_per_s : std::nullopt, format_number)});
  if (graded) {
    const auto& quality = candidate.quality;
    row.push_back({quality ? fmt::format("{}/{}", quality->right(), quality->grades.size()) : "–"});
  }
  row.push_back({or_dash(standing.cold_start_ms, format_ms)});
  row.push_back({or_dash(standing.peak_mb, [](double mb) { return format_number(mb) + " MB"; })});
  row.push_back({state_text(standing), standing.mishap ? Ink::red : Ink::dim});
  return row;
}

std::string render_ranking(const Tuning& tuning, const Style& style) {
  const bool graded = std::ranges::any_of(
      tuning.all(), [](const Standing* each) { return each->candidate.quality.has_value(); });
  std::vector<Row> rows{{{}, {}, dim(metric_title(tuning.rule.latency_metric)), {}},
                        {{}, {}, dim("median"), dim("p95")}};
  const auto add_column = [&](const char* upper, const char* lower) {
    rows[0].push_back(dim(upper));
    rows[1].push_back(dim(lower));
  };
  if (tuning.rule.aim == Aim::capacity) add_column("Capacity", "at least");
  if (tuning.rule.aim == Aim::throughput) add_column("Requests", "a second");
  if (graded) add_column("Right", "answers");
  add_column("Cold", "start");
  add_column("Peak", "RAM");
  const std::string alignment = "ll" + std::string(rows[0].size() - 2, 'r') + "l";
  for (std::size_t place = 1; const Standing* each : tuning.all()) {
    Cell mark{std::to_string(place), Ink::green};
    if (place++ > tuning.ranked.size()) {
      const Verdict verdict = each->candidate.verdict;
      mark = {verdict == Verdict::fail ? "✗" : "?", verdict_ink(verdict)};
      if (each->entrant.fate != Fate::finalist) mark = {each->mishap ? "✗" : "", Ink::red};
    }
    add_named(rows, row_of(*each, std::move(mark), tuning, graded), 1, *each);
  }
  return "\n" + table(style, rows, alignment) +
         (has_rough_tail(rows) ? rough_tail_note(style) : "") +
         style.paint(Ink::dim,
                     "  Not all were timed in the same rounds: compare them by their effects.") +
         "\n";
}

// Logs that end alike, but for their times and ports, are shown once.
std::string render_log(const std::string& log, std::set<std::string>& seen, const Style& style) {
  constexpr std::size_t most_lines = 8;
  const std::vector<std::string_view> lines = split(log, '\n');
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), most_lines)))
    shown += style.paint(Ink::dim, "    | " + printable(line)) + "\n";
  std::string letters = shown;
  std::erase_if(letters, is_digit);
  if (log.empty()) return style.paint(Ink::dim, "    Its log is empty.") + "\n";
  return seen.insert(letters).second
             ? shown
             : style.paint(Ink::dim, "    Its log ends like one above.") + "\n";
}

std::string render_reasons(const Tuning& tuning, const Style& style) {
  std::string out;
  std::set<std::string> logs;
  for (const Standing* each : tuning.all()) {
    const std::vector<std::string> reasons = reasons_for(*each, tuning);
    if (reasons.empty()) continue;
    out += style.paragraph(Ink::plain, "  ", each->name() + ": " + join(reasons, " "));
    if (each->mishap) out += render_log(each->mishap->log.value_or(""), logs, style);
  }
  return out.empty() ? "" : "\n" + out;
}

}  // namespace

std::string render_launch(const Launch& launch, const Style& style) {
  if (launch.mishap) return style.paint(Ink::red, printable(launch.cause.value_or(""))) + "\n";
  std::vector<std::string> parts;
  if (launch.cold_start_ms) parts.push_back("cold start " + format_ms(*launch.cold_start_ms));
  for (const auto& [gauge, value] : launch.gauges) {
    if (gauge == Gauge::ttfo || gauge == Gauge::total)
      parts.push_back(lower(gauge_title(gauge)) + " " + format_ms(value));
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
  std::string out;
  for (const Fact& fact : facts_of(tuning))
    out += style.paragraph(Ink::dim, fmt::format("  {:<10}", fact.label), fact.text);
  out += render_effects(tuning, &Standing::screened, "Each setting", style) +
         render_effects(tuning, &Standing::confirmed, "The leaders, measured afresh", style);
  if (tuning.reference) out += render_ranking(tuning, style);
  const Headline headline = headline_of(tuning);
  out += render_reasons(tuning, style) + "\n" +
         style.paragraph(headline.ink, headline.word + "  ", join(headline.sentences, " "));
  if (const Standing* winner = tuning.winner()) out += "\n" + winner->entrant.command + "\n";
  return out;
}

}  // namespace tokenpace
