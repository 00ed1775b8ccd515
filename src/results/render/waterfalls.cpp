#include "results/render/waterfalls.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "results/render/headline.h"
#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

std::string bar_of(const Stage& stage, double total_ms) {
  constexpr int width = 40;
  const auto column = [&](double ms) {
    return static_cast<int>(ms / std::max(total_ms, 1e-3) * width);
  };
  const int first = std::min(column(stage.start_ms), width - 1);
  const int end = std::max(column(stage.start_ms + stage.ms), first + 1);
  std::string bar;
  for (int at = 0; at < width; ++at)
    bar += at < first || at >= end
               ? " "
               : std::array{"█", "·", "▒"}.at(static_cast<std::size_t>(stage.kind));
  return bar;
}

}  // namespace

std::string render_tasks(std::span<const Waterfall> tasks, const Style& style) {
  constexpr std::size_t most_rows = 15;
  if (tasks.empty()) return {};
  const Waterfall& task = *std::ranges::max_element(tasks, {}, &Waterfall::total_ms);
  std::string out = style.heading(
      tasks.size() == 1 ? "The latest task"
                        : fmt::format("The slowest of the last {} tasks", tasks.size()));
  out += style.paragraph(
      Color::dim, "  Took      ",
      fmt::format("{}: {} in {}, {} in the app's spans and {} in tools or between calls",
                  format_ms(task.total_ms), format_ms(task.model_ms),
                  count_of(task.calls, "model call"), format_ms(task.span_ms),
                  format_ms(task.tool_ms)));
  const auto median_ms = stats::median(map_to_vector(tasks, &Waterfall::total_ms));
  if (tasks.size() > 1) out += render_facts({{"Median", format_ms(median_ms.value_or(0))}}, style);
  for (const Stage& stage : std::span(task.stages).first(std::min(task.stages.size(), most_rows)))
    out += fmt::format("  {} {:>9}  {}\n", bar_of(stage, task.total_ms), format_ms(stage.ms),
                       printable(stage.name, 24));
  return task.stages.size() > most_rows ? out + style.note("  and more: see --html") : out;
}

}  // namespace tokenpace::results
