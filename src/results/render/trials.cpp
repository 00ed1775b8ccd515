#include "results/render/trials.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "model/price.h"
#include "results/render/json_parts.h"

namespace tokenpace::results {
namespace {

std::string title_of(TrialMetric metric) {
  constexpr std::array titles{"First output", "Whole reply", "Failures", "Outside the budget",
                              "Cost per request"};
  return titles.at(static_cast<std::size_t>(metric));
}

std::string value_text(TrialMetric metric, double value) {
  if (is_a_share(metric)) return fmt::format("{:.1f}%", 100 * value);
  return metric == TrialMetric::cost ? format_usd(value) : format_ms(value);
}

std::string change_text(const TrialChange& each) {
  const auto number = [&](double change) {
    return fmt::format("{:+.{}f}", 100 * change, is_a_share(each.metric) ? 1 : 0);
  };
  const auto& [low, high] = each.interval;
  return number(each.change) + (is_a_share(each.metric) ? " points" : "%") +
         (low && high ? fmt::format(" ({} to {})", number(*low), number(*high)) : "");
}

std::string changes_that_are(const TrialFinding& trial, TrialVerdict verdict) {
  std::vector<std::string> parts;
  for (const TrialChange& each : trial.changes) {
    if (each.verdict == verdict)
      parts.push_back(fmt::format("{} {}", lower(title_of(each.metric)), change_text(each)));
  }
  return join(parts, ", ");
}

std::string why_undecided(const TrialFinding& trial) {
  if (std::ranges::min(trial.groups) < TrialLog::fewest_groups) {
    return fmt::format(
        "Each needs {} conversations, and they have had {} and {}. Requests whose first user "
        "message is the same count as one, unless they name their user.",
        TrialLog::fewest_groups, trial.groups[0], trial.groups[1]);
  }
  const std::string better = changes_that_are(trial, TrialVerdict::better);
  return better.empty()
             ? "More requests will narrow the intervals."
             : fmt::format("It is better in {}, but is yet to be shown no worse in the rest.",
                           better);
}

}  // namespace

Headline headline_of(const TrialFinding& trial) {
  const auto& [baseline, candidate] = trial.routes;
  const std::string who =
      fmt::format("The route {}{}", candidate, trial.simulated ? " (simulated)" : "");
  const std::string worse = changes_that_are(trial, TrialVerdict::worse);
  if (trial.stopped) return {"STOPPED", Color::red, {*trial.stopped}};
  if (trial.verdict == TrialVerdict::worse)
    return {"WORSE", Color::red, {fmt::format("{} is worse than {}: {}.", who, baseline, worse)}};
  Headline headline{
      "UNDECIDED",
      Color::yellow,
      {fmt::format("{} cannot yet be told from {}.", who, baseline), why_undecided(trial)}};
  if (trial.verdict == TrialVerdict::same)
    headline = {
        "SAME", Color::bold, {fmt::format("{} is as quick and as reliable as {}.", who, baseline)}};
  if (trial.verdict == TrialVerdict::better) {
    headline = {"BETTER",
                Color::green,
                {fmt::format("{} is better than {}: {}.", who, baseline,
                             changes_that_are(trial, TrialVerdict::better)),
                 "A trial does not look at the answers."}};
  }
  if (!worse.empty()) headline.sentences.push_back(fmt::format("It is dearer: {}.", worse));
  return headline;
}

std::string render_trial(const TrialFinding& trial, const Style& style) {
  std::vector<Row> rows{
      header_row({"", printable(trial.routes[0]), printable(trial.routes[1]), "Change", ""}),
      {{"Requests"}, {format_count(trial.requests[0])}, {format_count(trial.requests[1])}, {}, {}}};
  for (const TrialChange& each : trial.changes) {
    constexpr std::array colors{Color::dim, Color::plain, Color::green, Color::red};
    rows.push_back(
        {{title_of(each.metric)},
         {value_text(each.metric, each.values[0])},
         {value_text(each.metric, each.values[1])},
         {change_text(each)},
         {std::string(name_of(each.verdict)), colors.at(static_cast<std::size_t>(each.verdict))}});
  }
  std::string text =
      render_headline(headline_of(trial), style) + '\n' + table(style, rows, "lrrll") +
      style.note("Times are geometric means. The intervals hold however often you look.");
  if (trial.verdict != TrialVerdict::better || trial.stopped) return text;
  if (trial.to_adopt.empty())
    return text + '\n' +
           style.paragraph(Color::plain, "",
                           fmt::format("To adopt it, give the route {} the settings of {}.",
                                       trial.routes[0], trial.routes[1]));
  text += style.heading("To adopt it, put this in the route's place");
  for (const std::string_view line : split(trial.to_adopt, '\n')) text += printable(line) + '\n';
  return text;
}

std::string render_agreement(std::span<const Agreement> all, const Style& style) {
  if (all.empty()) return "";
  std::vector<Row> rows{header_row({"Route", "Answers of", "Checks", "Agreed", "95% interval"})};
  for (const Agreement& each : all) {
    const auto [low, high] = each.interval();
    rows.push_back(
        {{printable(each.route)},
         {printable(each.of)},
         {format_count(each.checks)},
         {fmt::format("{:.1f}%", 100 * each.share())},
         {fmt::format("{:.1f} to {:.1f}%", 100 * low.value_or(0), 100 * high.value_or(1))}});
  }
  std::string text = style.heading("Agreement with the reference") + table(style, rows, "llrrr");
  for (const Agreement& each : all)
    text += each.paused ? style.paragraph(Color::red, "  ", *each.paused) : "";
  return text;
}

void write_trials(JsonWriter& json, std::span<const TrialFinding> trials) {
  json.objects("trials", trials, [&](const TrialFinding& trial) {
    const Headline headline = headline_of(trial);
    for (const Arm arm : {Arm::baseline, Arm::candidate}) {
      const auto side = static_cast<std::size_t>(arm);
      json.key(name_of(arm))
          .begin_object()
          .text("route", trial.routes.at(side))
          .field("requests", trial.requests.at(side))
          .end_object();
    }
    const TrialVerdict verdict = trial.stopped ? TrialVerdict::worse : trial.verdict;
    json.field("verdict", verdict)
        .field("stopped", trial.stopped.has_value())
        .field("simulated", trial.simulated);
    json.texts("findings", headline.sentences);
    json.field("to_adopt", verdict == TrialVerdict::better && !trial.to_adopt.empty()
                               ? std::optional(trial.to_adopt)
                               : std::nullopt);
    json.objects("changes", trial.changes, [&](const TrialChange& each) {
      json.field("metric", each.metric)
          .field("baseline", tidy_usd(each.values[0]))
          .field("candidate", tidy_usd(each.values[1]));
      json.field("change", tidy(each.change)).field("verdict", each.verdict);
      write_interval(json.key("interval"), each.interval);
    });
  });
}

void write_agreement(JsonWriter& json, std::span<const Agreement> all) {
  json.objects("agreement", all, [&](const Agreement& each) {
    json.text("route", each.route)
        .text("of", each.of)
        .field("checks", each.checks)
        .field("agreed", each.agreed);
    json.field("share", tidy(each.share())).field("paused", each.paused);
    write_interval(json.key("interval"), each.interval());
  });
}

}  // namespace tokenpace::results
