#include "results/render/stage_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "model/stage.h"
#include "results/render/wording.h"

namespace tokenpace::results {
namespace {

// The largest, in their order, and then the rest as one.
std::vector<StageShare> stages_to_show(const StageShares& shares) {
  constexpr std::size_t most = 12;
  constexpr double least_untimed_ms = 0.5;
  const auto size = [](const StageShare& share) { return std::max(share.mean_ms, share.tail_ms); };
  std::vector<StageShare> shown = shares.stages;
  std::erase_if(shown, [&](const StageShare& share) {
    return share.name == untimed_stage && size(share) < least_untimed_ms;
  });
  if (shown.size() <= most) return shown;
  StageShare rest{.name = count_of(std::ssize(shown) - most + 1, "other stage")};
  while (shown.size() >= most) {
    const auto smallest = std::ranges::min_element(shown, {}, size);
    rest.mean_ms += smallest->mean_ms;
    rest.tail_ms += smallest->tail_ms;
    shown.erase(smallest);
  }
  shown.push_back(rest);
  return shown;
}

}  // namespace

std::vector<Row> stage_rows(const ResultSummary& summary) {
  if (!summary.stages) return {};
  return stage_rows(*summary.stages, summary.info.conditions,
                    summary.stages->turns < 20 ? "slowest" : "slowest 5%");
}

std::vector<Row> stage_rows(const StageShares& shares, const Conditions& conditions,
                            const std::string& tail_name) {
  const Metric wait = conditions.operation() == Operation::task || conditions.has_tasks()
                          ? Metric::task
                          : Metric::ttfo;
  std::vector<Row> rows{
      header_row({metric_title(wait, conditions) + ", by stage", "mean", "share", tail_name})};
  for (const StageShare& share : stages_to_show(shares)) {
    rows.push_back(
        {{printable(share.name, 40)},
         {format_ms(share.mean_ms)},
         dim(fmt::format("{:.0f}%", 100 * share.mean_ms / std::max(shares.mean_ms, 1e-9))),
         {format_ms(share.tail_ms)}});
  }
  return rows;
}

std::string render_stages(const ResultSummary& summary, const Style& style) {
  const std::vector<Row> rows = stage_rows(summary);
  return rows.empty() ? "" : '\n' + table(style, rows, stage_alignment);
}

}  // namespace tokenpace::results
