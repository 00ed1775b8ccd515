#include "commands/explain/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "commands/explain/blame_wording.h"
#include "commands/explain/input_size.h"
#include "results/render/stage_table.h"
#include "results/render/terminal.h"

namespace tokenpace::explain {
namespace {

using results::Color, results::Style;

struct PartStyle {
  std::string_view title, glyph;
  Color color;
};
// Each part has a glyph of its own, so that the bar reads without colour.
constexpr std::array<PartStyle, all_parts.size()> looks{{{"Network", "░", Color::cyan},
                                                         {"Queue", "▓", Color::red},
                                                         {"Prefill", "█", Color::yellow},
                                                         {"Cold start", "▚", Color::bold},
                                                         {"Thinking", "▒", Color::green},
                                                         {"Other", "·", Color::dim},
                                                         {"Generation", "▞", Color::green},
                                                         {"Leading silence", "_", Color::cyan}}};

// Empty for a part that is unknown, and that such a call does not have.
std::string_view title_of(Part part, const Split& split, Operation operation) {
  const bool of_text = operation == Operation::generation;
  const bool may_have = part == Part::prefill    ? !input_unit(operation).empty()
                        : part == Part::thinking ? of_text
                                                 : part <= Part::other;
  if (!split.knows(part) && !may_have) return "";
  return part == Part::prefill && !of_text ? "Work on the input"
                                           : looks.at(static_cast<std::size_t>(part)).title;
}

std::string bar(const Split& split, double cells_per_ms, const Style& style) {
  std::string out;
  double so_far = 0;
  std::int64_t drawn = 0;
  for (std::size_t part = 0; part < looks.size(); ++part) {
    so_far += split.parts_ms.at(part).value_or(0);
    std::string run;
    for (; drawn < std::llround(so_far * cells_per_ms); ++drawn) run += looks.at(part).glyph;
    out += style.paint(looks.at(part).color, run);
  }
  return out;
}

std::string timeouts_sentence(const Explanation& found) {
  return fmt::format("That leaves out {} that timed out with no output, so the {} are not given.",
                     count_of(found.timed_out, found.noun()), tail_name(found));
}

std::string render_bars(const Explanation& found, const Style& style) {
  const double cells =
      style.width > 0 ? std::clamp(static_cast<double>(style.width) - 28, 10.0, 60.0) : 52;
  const bool with_tail = found.knows_tail();
  const double scale =
      cells / std::max({with_tail ? found.tail.wait_ms : 0, found.mean.wait_ms, 1e-6});
  const auto row = [&](std::string_view name, const Split& split) {
    return fmt::format("  {:<12} {:>8}  {}\n", name, format_ms(split.wait_ms),
                       bar(split, scale, style));
  };
  return row("mean", found.mean) +
         (with_tail ? row(tail_name(found), found.tail)
                    : style.paragraph(Color::yellow, "  ", timeouts_sentence(found)));
}

std::string_view basis_of(const Split& split, Part part) {
  const bool unloaded =
      part == Part::queue && split.basis(part) == Basis::measured && split.ms(part) == 0;
  return unloaded ? "no load was applied" : name_of(split.basis(part));
}

// Takes a table's column for the tail out, where that is not known.
std::string table_with_tail(const Explanation& found, const Style& style,
                            std::vector<results::Row> rows, std::string alignment,
                            std::ptrdiff_t column) {
  if (!found.knows_tail()) {
    for (results::Row& row : rows) row.erase(row.begin() + column);
    alignment.erase(alignment.begin() + column);
  }
  return results::table(style, rows, alignment);
}

std::string render_spans(const Explanation& found, const StageSpans& spans, const Style& style) {
  std::vector<results::Row> rows{results::header_row({"", "mean", "share", tail_name(found)})};
  double all_ms = 0;
  for (const StageSpans::Time& time : spans.times) all_ms += time.mean_ms;
  for (const auto& [name, mean_ms, tail_ms] : spans.times) {
    rows.push_back({{printable(name, 40)},
                    results::time_cell(mean_ms),
                    {fmt::format("{:.0f}%", 100 * mean_ms / std::max(all_ms, 1e-6))},
                    results::time_cell(tail_ms)});
  }
  return table_with_tail(found, style, std::move(rows), "lrrr", 3);
}

std::string render_parts(const Explanation& found, const StageParts& parts, const Style& style) {
  const auto& [name, api, mean, tail] = parts;
  std::vector<results::Row> rows{results::header_row({"", "", "mean", "share", tail_name(found)})};
  for (const Part part : all_parts) {
    const auto place = static_cast<std::size_t>(part);
    const PartStyle& look = looks.at(place);
    const std::optional<double> ms = mean.parts_ms.at(place);
    const std::string_view title = title_of(part, mean, operation_of(api));
    const bool missed = part == Part::queue || part == Part::prefill;
    if (title.empty() || (found.stages && !ms && !missed)) continue;
    const std::string_view basis = part == Part::other ? "the remainder" : basis_of(mean, part);
    rows.push_back({{std::string(found.stages ? "" : look.glyph), look.color},
                    {std::string(title)},
                    results::time_cell(ms),
                    {ms ? fmt::format("{:.0f}%", 100 * *ms / std::max(mean.wait_ms, 1e-6)) : ""},
                    results::time_cell(tail.parts_ms.at(place)),
                    {ms ? std::string(basis) : "not measured", Color::dim}});
  }
  if (found.generation_ms) {
    rows.push_back({{""},
                    {"Then generation"},
                    results::time_cell(found.generation_ms),
                    {""},
                    {""},
                    {found.conditions.generates()
                         ? "measured, " + count_of(std::llround(found.output_tokens), "token")
                         : "measured",
                     Color::dim}});
  }
  return table_with_tail(found, style, std::move(rows), "llrrrl", 4);
}

std::string render_blame(const Explanation& found, const Style& style) {
  const StageBlame& blame = *found.stages;
  std::string out;
  for (const std::string& sentence : blame_sentences(found))
    out += style.paragraph(Color::plain, "  ", sentence);
  out +=
      '\n' + table_with_tail(found, style,
                             results::stage_rows(blame.shares, found.conditions, tail_name(found)),
                             std::string(results::stage_alignment), 3);
  for (const StageSpans& spans : blame.spans) {
    if (blame.looks_into(spans.name))
      out +=
          style.heading("Inside " + printable(spans.name, 60)) + render_spans(found, spans, style);
  }
  for (const StageParts& parts : blame.parts) {
    if (blame.looks_into(parts.name))
      out +=
          style.heading("Inside " + printable(parts.name, 60)) + render_parts(found, parts, style);
  }
  return out;
}

std::string describe_steps(const Explanation& found) {
  std::vector<std::string> steps{format_ms(found.mean.wait_ms) + " at concurrency 1"};
  for (const LoadStep& step : found.steps) {
    steps.push_back(fmt::format(
        "{} at concurrency {}{}", step.wait_ms ? format_ms(*step.wait_ms) : "no reply",
        step.concurrency,
        step.failed > 0 ? fmt::format(" ({} of {} failed)", step.failed, step.requests) : ""));
  }
  const LoadStep& last = found.steps.back();
  return fmt::format(
      "{}. {} Give your own --concurrency or --rate to explain the wait at that load.",
      join(steps, ", "),
      last.strained ? fmt::format("Concurrency {} overloads it.", last.concurrency)
                    : "No clear queue formed, and no higher load was tried.");
}

std::string render_findings_beside(const Explanation& found, const Style& style) {
  std::string out;
  const auto line = [&](std::string_view label, const std::string& text) {
    out += style.paragraph(Color::dim, fmt::format("  {:<12}", label), text);
  };
  const Operation operation = found.conditions.operation();
  if (found.prefill_us_per_unit) {
    const auto& curve = found.curve;
    std::string text = fmt::format("{} µs per {}", format_number(*found.prefill_us_per_unit),
                                   input_unit(operation));
    if (curve && curve->chunk > 0) {
      text += fmt::format(", in steps: {} for each chunk of up to {}",
                          format_ms(curve->growth_ms(curve->chunk)),
                          describe_input(operation, curve->chunk));
    } else if (curve && curve->ms_per_token_squared > 0) {
      text += fmt::format(", and not linear: {} for {}, but {} for half as many",
                          format_ms(curve->growth_ms(curve->longest)),
                          describe_input(operation, curve->longest),
                          format_ms(curve->growth_ms(curve->longest / 2)));
    }
    line(found.conditions.generates() ? "Prefill" : "Input", text);
  }
  if (found.new_connection_ms)
    line("Connection", "a new one takes " + format_ms(*found.new_connection_ms));
  if (found.proxy_ms)
    line("Proxy", found.proxy_ms > 0 ? "adds " + format_ms(*found.proxy_ms) + " of the above"
                                     : "adds nothing that stands out from the noise");
  if (!found.steps.empty()) line("Under load", describe_steps(found));
  for (const TailDriver& driver : found.drivers) {
    line(&driver == found.drivers.data() ? "The tail" : "",
         fmt::format("{}: {:.0f}% of requests but {:.0f}% of the slowest, and {} slower",
                     driver.description, 100 * driver.share_of_all, 100 * driver.share_of_tail,
                     format_ms(driver.extra_ms)));
  }
  if (found.drivers.empty() && !found.conditions.purpose && !found.stages && found.knows_tail()) {
    line("The tail", fmt::format("does not clearly follow {}, pauses or the hour",
                                 found.conditions.generates() ? "prompt length, load, cache misses"
                                                              : "the input's size, load"));
  }
  return out.empty() ? out : "\n" + out;
}

std::string saving_of(const Advice& advice) {
  if (!advice.saved_ms) return "only a test can tell how much";
  std::string text = fmt::format("saves {}{}", advice.basis == Basis::measured ? "" : "about ",
                                 format_ms(*advice.saved_ms));
  if (advice.tail_saved_ms > (advice.share ? 0 : 1.5 * *advice.saved_ms))
    text += fmt::format(" ({} of the tail)", format_ms(*advice.tail_saved_ms));
  if (advice.after_first_output) text += " of the whole reply, and none of the wait";
  return advice.when.empty() ? text : text + " " + advice.when;
}

std::string advice_sentence(const Advice& advice) {
  return fmt::format("{}{}: {}", advice.title,
                     advice.stage.empty() ? "" : " (" + printable(advice.stage, 60) + ")",
                     saving_of(advice));
}

std::string render_advice(const Explanation& found, const Style& style) {
  const bool knows_enough =
      found.mean.knows(Part::queue) &&
      (found.mean.knows(Part::prefill) || input_unit(found.conditions.operation()).empty());
  if (found.advice.empty() && !knows_enough)
    return fmt::format("\nThese {}s cannot tell what would help.\n", found.noun());
  if (found.advice.empty())
    return "\nNothing that tokenpace knows of would save 5% of this wait.\n";
  std::string out = style.heading("What would help");
  for (int rank = 0; const Advice& advice : found.advice) {
    out += style.paragraph(Color::bold, fmt::format("  {}. ", ++rank), advice_sentence(advice));
    out += style.paragraph(Color::plain, "     ", advice.evidence) +
           style.paragraph(Color::cyan, "     → ", advice.apply);
    if (!advice.route.empty())
      out += style.note(
          !found.conditions.route.value_or("").empty()
              ? "       Or, in this route's settings:"
              : "       Or, for tokenpace serve, under [routes.default] or another route:");
    for (const auto& [line, note] : advice.route)
      out += "         " + line + style.note("  # " + note);
  }
  return out;
}

std::string largest_part_sentence(const Explanation& found) {
  const auto& parts = found.mean.parts_ms;
  const std::size_t largest = std::ranges::max_element(parts) - parts.begin();
  const double ms = parts.at(largest).value_or(0);
  return fmt::format(
      "Of the mean wait of {} for a {} from {}, {} ({:.0f}%) is {}.", format_ms(found.mean.wait_ms),
      wait_name(found), found.conditions.target, format_ms(ms),
      100 * ms / std::max(found.mean.wait_ms, 1e-6),
      std::array{"the network", "a queue",
                 found.conditions.generates() ? "reading the prompt" : "work on the input",
                 "a cold start", "thinking", "none of the causes that can be told apart",
                 "generation", "leading silence"}
          .at(largest));
}

std::string render_overview(std::span<const Explanation> all, const Style& style) {
  const auto blamed = [](const std::vector<std::string>& names) {
    return results::Cell{names.size() == 1 ? printable(names.front(), 30) : "–"};
  };
  std::vector<results::Row> rows{
      results::header_row({"", "tasks", "mean", "blamed", tail_name(all.front()), "blamed"})};
  for (const Explanation& found : all) {
    rows.push_back(
        {{printable(found.label, 50)},
         {format_count(found.mean.requests)},
         results::time_cell(found.mean.wait_ms),
         blamed(found.blamed_for_the_mean()),
         results::time_cell(found.knows_tail() ? std::optional(found.tail.wait_ms) : std::nullopt),
         blamed(found.stages->for_the_tail)});
  }
  return results::table(style, rows, "lrrlrl") + '\n';
}

}  // namespace

std::string others_sentence(std::span<const OtherGroup> others, const std::string& run) {
  constexpr std::size_t most = 5;
  if (others.empty()) return "";
  std::vector<std::string> all;
  for (const OtherGroup& other : others.first(std::min(others.size(), most))) {
    all.push_back(fmt::format("{} ({}{})", printable(other.label, 60),
                              count_of(other.tasks, "task"),
                              other.mean_ms ? " of " + format_ms(*other.mean_ms) : ""));
  }
  if (others.size() > most) all.push_back(fmt::format("and {} more", others.size() - most));
  const auto example = std::ranges::find(others, true, &OtherGroup::has_stages);
  return fmt::format("Not explained here: {}.{}", join(all, "; "),
                     example == others.end()
                         ? ""
                         : fmt::format(" Choose with --where, or as in --run '{}:{}'.", run,
                                       printable(example->kind, 60)));
}

std::string render_explanations(std::span<const Explanation> all, const Style& style) {
  std::string out = all.size() > 1 ? render_overview(all, style) : "";
  for (const Explanation& found : all)
    out += (&found == all.data() ? "" : "\n") + render_explanation(found, style);
  return out;
}

results::Headline headline_of(const Explanation& found) {
  results::Headline headline{.word = "EXPLAINED",
                             .sentences = found.stages ? blame_sentences(found)
                                                       : std::vector{largest_part_sentence(found)}};
  if (!found.stages && !found.knows_tail()) headline.sentences.push_back(timeouts_sentence(found));
  if (!found.advice.empty() && found.knows_mean())
    headline.sentences.push_back(advice_sentence(found.advice.front()) + ".");
  return headline;
}

std::string render_explanation(const Explanation& found, const Style& style) {
  const Conditions& conditions = found.conditions;
  Conditions titled = conditions;
  if (!found.label.empty()) titled.target = found.label;
  std::string out =
      results::render_heading(titled, style) + "\n" +
      style.paint(Color::bold,
                  (found.of_tasks() ? "The wait for a " : "The wait for ") + wait_name(found)) +
      style.note(", over " + count_of(found.mean.requests, found.noun()));
  out += found.stages
             ? render_blame(found, style)
             : render_bars(found, style) + "\n" +
                   render_parts(found, {"", conditions.api, found.mean, found.tail}, style);
  out += render_findings_beside(found, style) + render_advice(found, style);
  if (!found.limits.empty()) out += style.heading("What this cannot tell");
  for (const std::string& limit : found.limits) out += style.paragraph(Color::dim, "  - ", limit);
  return out;
}

}  // namespace tokenpace::explain
