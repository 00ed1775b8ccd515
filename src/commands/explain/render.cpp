#include "commands/explain/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "results/render/terminal.h"

namespace tokenpace::explain {
namespace {

using results::Color, results::Style;

struct PartStyle {
  std::string_view title, glyph;
  Color color;
};
// Each part has a glyph of its own, so that the bar reads without colour.
constexpr std::array<PartStyle, 6> looks{{{"Network", "░", Color::cyan},
                                          {"Queue", "▓", Color::red},
                                          {"Prefill", "█", Color::yellow},
                                          {"Cold start", "▚", Color::bold},
                                          {"Thinking", "▒", Color::green},
                                          {"Other", "·", Color::dim}}};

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

std::string render_bars(const Explanation& found, const std::string& tail_name,
                        const Style& style) {
  const double cells =
      style.width > 0 ? std::clamp(static_cast<double>(style.width) - 28, 10.0, 60.0) : 52;
  const double scale = cells / std::max({found.tail.wait_ms, found.mean.wait_ms, 1e-6});
  return fmt::format("  {:<12} {:>8}  {}\n  {:<12} {:>8}  {}\n", "mean",
                     format_ms(found.mean.wait_ms), bar(found.mean, scale, style), tail_name,
                     format_ms(found.tail.wait_ms), bar(found.tail, scale, style));
}

std::string_view basis_of(const Split& split, Part part) {
  const bool unloaded =
      part == Part::queue && split.basis(part) == Basis::measured && split.ms(part) == 0;
  return unloaded ? "no load was applied" : name_of(split.basis(part));
}

std::string render_parts(const Explanation& found, const std::string& tail_name,
                         const Style& style) {
  std::vector<results::Row> rows{results::header_row({"", "", "mean", "share", tail_name})};
  for (std::size_t part = 0; part < looks.size(); ++part) {
    const PartStyle& look = looks.at(part);
    const std::optional<double> ms = found.mean.parts_ms.at(part);
    const bool remainder = part == looks.size() - 1;
    const std::string_view basis =
        remainder ? "the remainder" : basis_of(found.mean, static_cast<Part>(part));
    rows.push_back({{std::string(look.glyph), look.color},
                    {std::string(look.title)},
                    results::time_cell(ms),
                    {ms ? fmt::format("{:.0f}%", 100 * *ms / found.mean.wait_ms) : ""},
                    results::time_cell(found.tail.parts_ms.at(part)),
                    {ms ? std::string(basis) : "not measured", Color::dim}});
  }
  if (found.generation_ms) {
    rows.push_back(
        {{""},
         {"Then generation"},
         results::time_cell(found.generation_ms),
         {""},
         {""},
         {"measured, " + count_of(std::llround(found.output_tokens), "token"), Color::dim}});
  }
  return results::table(style, rows, "llrrrl");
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
  if (found.prefill_us_per_token) {
    const auto& curve = found.curve;
    std::string text = format_number(*found.prefill_us_per_token) + " µs per token";
    if (curve && curve->chunk > 0) {
      text += fmt::format(", in steps: {} for each chunk of up to {} tokens",
                          format_ms(curve->growth_ms(curve->chunk)),
                          format_count(std::llround(curve->chunk)));
    } else if (curve && curve->ms_per_token_squared > 0) {
      text += fmt::format(", and not linear: {} for {} tokens, but {} for half as many",
                          format_ms(curve->growth_ms(curve->longest)),
                          format_count(std::llround(curve->longest)),
                          format_ms(curve->growth_ms(curve->longest / 2)));
    }
    line("Prefill", text);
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
  if (found.drivers.empty() && !found.conditions.purpose) {
    line("The tail",
         "does not clearly follow prompt length, load, cache misses, pauses or the hour");
  }
  return out.empty() ? out : "\n" + out;
}

std::string saving_of(const Advice& advice) {
  if (!advice.saved_ms) return "only a test can tell how much";
  std::string text = fmt::format("saves {}{}", advice.basis == Basis::measured ? "" : "about ",
                                 format_ms(*advice.saved_ms));
  if (advice.tail_saved_ms > 1.5 * *advice.saved_ms)
    text += fmt::format(" ({} of the tail)", format_ms(*advice.tail_saved_ms));
  if (advice.after_first_output) text += " of the whole reply, and none of the wait";
  return advice.when.empty() ? text : text + " " + advice.when;
}

std::string render_advice(const Explanation& found, const Style& style) {
  if (found.advice.empty() && !(found.mean.knows(Part::queue) && found.mean.knows(Part::prefill))) {
    return "\nThese requests cannot tell what would help.\n";
  }
  if (found.advice.empty())
    return "\nNothing that tokenpace knows of would save 5% of this wait.\n";
  std::string out = style.heading("What would help");
  for (int rank = 0; const Advice& advice : found.advice) {
    out += style.paragraph(Color::bold, fmt::format("  {}. ", ++rank),
                           advice.title + ": " + saving_of(advice));
    out += style.paragraph(Color::plain, "     ", advice.evidence) +
           style.paragraph(Color::cyan, "     → ", advice.apply);
    if (!advice.route.empty())
      out += style.note(
          found.conditions.route
              ? "       Or, in this route's settings:"
              : "       Or, for tokenpace serve, under [routes.default] or another route:");
    for (const auto& [line, note] : advice.route)
      out += "         " + line + style.note("  # " + note);
  }
  return out;
}

}  // namespace

results::Headline headline_of(const Explanation& found) {
  const auto& parts = found.mean.parts_ms;
  const std::size_t largest = std::ranges::max_element(parts) - parts.begin();
  const double ms = parts.at(largest).value_or(0);
  results::Headline headline{.word = "EXPLAINED"};
  headline.sentences.push_back(
      fmt::format("Of the mean wait of {} for a first output from {}, {} ({:.0f}%) is {}.",
                  format_ms(found.mean.wait_ms), found.conditions.target, format_ms(ms),
                  100 * ms / std::max(found.mean.wait_ms, 1e-6),
                  std::array{"the network", "a queue", "reading the prompt", "a cold start",
                             "thinking", "none of the causes that can be told apart"}
                      .at(largest)));
  if (!found.advice.empty())
    headline.sentences.push_back(
        fmt::format("{}: {}.", found.advice.front().title, saving_of(found.advice.front())));
  return headline;
}

std::string render_explanation(const Explanation& found, const Style& style) {
  const std::string tail_name = fmt::format("slowest {:g}%", 100 - found.percent);
  std::string out = results::render_heading(found.conditions, style) + "\n" +
                    style.paint(Color::bold, "The wait for first output") +
                    style.note(", over " + count_of(found.mean.requests, "request")) +
                    render_bars(found, tail_name, style) + "\n" +
                    render_parts(found, tail_name, style) + render_findings_beside(found, style) +
                    render_advice(found, style);
  if (!found.limits.empty()) out += style.heading("What this cannot tell");
  for (const std::string& limit : found.limits) out += style.paragraph(Color::dim, "  - ", limit);
  return out;
}

}  // namespace tokenpace::explain
