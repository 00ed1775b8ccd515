#include "gateway/console/figures_json.h"

#include <algorithm>

#include "base/lists.h"
#include "results/render/json_parts.h"

namespace tokenpace::console {
namespace {

using history::Figures;
using results::tidy;
using results::tidy_usd;

void write_figures(JsonWriter& json, const Figures& figures, bool or_longest = false) {
  const history::Counts counts = figures.counts();
  json.field("requests", counts.requests).field("failed", counts.failed);
  json.field("cancelled", counts.cancelled).field("failed_over", counts.failed_over);
  json.field("met", counts.met).field("missed", counts.missed).field("slow", counts.slow);
  for (const auto& [name, times] :
       {std::pair{"wait_ms", &figures.wait}, {"total_ms", &figures.total}}) {
    json.key(name).begin_object();
    json.field("p50", tidy(times->percentile(50)))
        .field("p95", tidy(times->percentile(95, or_longest)));
    json.field("p99", tidy(times->percentile(99))).end_object();
  }
}

void write_cost(JsonWriter& json, const Figures& figures) {
  json.field("cost_usd", tidy_usd(figures.cost_usd)).field("unpriced", figures.unpriced);
}

// The busiest first. `write_more` adds to each.
void write_rows(JsonWriter& json, std::string_view name, const std::map<std::string, Figures>& rows,
                const std::function<void(const std::string&)>& write_more = {}) {
  auto order = map_to_vector(
      rows, [](const auto& row) { return std::pair(-row.second.counts().requests, row.first); });
  std::ranges::sort(order);
  json.objects(name, order, [&](const auto& row) {
    json.text("name", row.second);
    write_figures(json, rows.at(row.second));
    write_cost(json, rows.at(row.second));
    if (write_more) write_more(row.second);
  });
}

void write_route(JsonWriter& json, const history::Totals& totals, const std::string& route) {
  std::vector<std::string> budgets;
  if (totals.budgets.contains(route))
    budgets.assign(totals.budgets.at(route).begin(), totals.budgets.at(route).end());
  std::erase(budgets, "");
  json.texts("budgets", budgets);
  json.objects("techniques", totals.techniques(route), [&](const auto& each) {
    const results::TechniqueCounts& own = each.second;
    json.field("technique", each.first).field("requests", own.requests).field("won", own.won);
    json.field("cut_short", own.cut_short).field("unpriced", own.unpriced);
    json.field("saved_ms", tidy(own.saved_ms)).field("saved_usd", tidy_usd(own.saved_usd));
  });
}

}  // namespace

void write_totals(JsonWriter& json, const history::Totals& totals) {
  json.key("all").begin_object();
  const Figures all = totals.all();
  write_figures(json, all);
  write_cost(json, all);
  json.end_object().field("period_ms", 1'000 * totals.period_s).key("periods").begin_array();
  for (std::int64_t number = totals.first_period; const Figures& period : totals.periods) {
    const std::int64_t second = number++ * totals.period_s;
    if (period.counts().requests == 0) continue;
    write_figures(json.begin_object().field("from", 1'000 * second), period, true);
    json.end_object();
  }
  json.end_array();
  write_rows(json, "routes", totals.by("route"),
             [&](const std::string& route) { write_route(json, totals, route); });
  std::map<std::string, Figures> targets = totals.by("target");
  for (const auto& [target, attempts] : totals.other_attempts) targets.try_emplace(target);
  write_rows(json, "targets", targets, [&](const std::string& target) {
    const auto [failed, outrun] = totals.other_attempts.contains(target)
                                      ? totals.other_attempts.at(target)
                                      : history::Totals::Attempts{};
    json.field("failed_attempts", failed).field("outrun", outrun);
  });
  write_rows(json, "models", totals.by("model"));
  write_rows(json, "tenants", totals.by("tenant"));
}

}  // namespace tokenpace::console
