#include "commands/explain/forecast_savings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "commands/explain/advice.h"
#include "commands/plan/fit.h"
#include "commands/plan/forecast.h"
#include "commands/plan/recording.h"
#include "commands/plan/replica.h"

namespace tokenpace::explain {
namespace {

struct MeanWaits {
  double all_ms = 0, tail_ms = 0;
};

class Forecasts {
 public:
  Forecasts(const plan::Traffic& traffic, const plan::ServerModel& model, const Explanation& found)
      : traffic_(traffic), model_(model), found_(found), today_(waits_on(model, {})) {}

  void revise(Advice& advice) const {
    if (advice.code == "more_replicas") {
      const double most_ms = today_.all_ms - waits_on(model_, {.replicas = 64}).all_ms;
      std::int64_t times = 2;
      while (times < 64 &&
             today_.all_ms - waits_on(model_, {.replicas = times}).all_ms < 0.9 * most_ms)
        times += 1 + (times / 4);
      take(advice, waits_on(model_, {.replicas = times}),
           fmt::format("{} replicas in place of this one", times));
    } else if (advice.code == "hedging") {
      take(advice, waits_on(model_, {.with = {plan::Change::hedge}}), "the gateway's hedging");
    } else if (advice.code == "prompt_caching" && model_.knows_cache && model_.knows_prefill) {
      plan::ServerModel caching = model_;
      caching.cache_tokens = plan::never;
      take(advice, waits_on(caching, {}), "a cache that holds all that the prompts share");
    }
  }

 private:
  [[nodiscard]] MeanWaits waits_on(const plan::ServerModel& model,
                                   const plan::Scenario& scenario) const {
    const plan::Simulated run =
        plan::simulate(traffic_, model, scenario, {.slots = model.slots.value_or(INT64_MAX)}, {});
    const std::vector<double> sorted = results::sorted_values(
        run.outcomes,
        [](const plan::Outcome& each) { return each.ttfo_ms == plan::never ? NAN : each.ttfo_ms; });
    stats::Moments all;
    stats::Moments tail;
    for (const double ms : sorted) {
      all.add(ms);
      if (100 * all.n > found_.percent * static_cast<double>(sorted.size())) tail.add(ms);
    }
    return {all.mean, tail.mean};
  }

  // As a share of the wait, so that what the model misses of today's does not count as saved.
  void take(Advice& advice, const MeanWaits& then, const std::string& change) const {
    if (today_.all_ms <= 0) return;
    advice.saved_ms = found_.mean.wait_ms * std::max(1 - (then.all_ms / today_.all_ms), 0.0);
    advice.tail_saved_ms = found_.tail.wait_ms * std::max(1 - (then.tail_ms / today_.tail_ms), 0.0);
    advice.basis = Basis::inferred;
    advice.evidence += fmt::format(" The saving is tokenpace plan's forecast for {}.", change);
  }

  const plan::Traffic& traffic_;
  const plan::ServerModel& model_;
  const Explanation& found_;
  MeanWaits today_;
};

bool can_be_forecast(const Advice& advice) {
  return is_one_of(advice.code, {"more_replicas", "hedging", "prompt_caching"}) &&
         advice.saved_ms && advice.when.empty() && !advice.elsewhere && advice.stage.empty();
}

}  // namespace

void ForecastSavings::add(std::int64_t result, const Record& record) {
  constexpr std::size_t most_results = 32;
  if (records_.size() == most_results && !records_.contains(result)) return;
  if (std::vector<Record>& kept = records_[result]; kept.size() < plan::most_played / 2)
    kept.push_back(record);
}

void ForecastSavings::apply_to(Explanation& found, std::span<const ResultInfo> results) const {
  // A wait for the user's own cap is not the server's.
  if (!found.conditions.generates() || found.cap_wait_ms > 1 ||
      std::ranges::none_of(found.advice, can_be_forecast))
    return;
  std::vector<Record> own;
  std::vector<plan::Traffic> loads(1);
  for (const ResultInfo& info : results) {
    const auto kept = records_.find(info.index);
    if (kept == records_.end() || info.conditions.target != found.conditions.target ||
        info.conditions.purpose == Purpose::direct)
      continue;
    if (std::ranges::count(found.results, info.index) > 0) {
      own.insert(own.end(), kept->second.begin(), kept->second.end());
    } else {
      loads.push_back(plan::traffic_of(info.conditions, kept->second));
    }
  }
  const plan::Traffic& traffic = loads.front() = plan::traffic_of(found.conditions, own);
  const auto model = own.empty() || found.conditions.undated || found.conditions.sampled
                         ? std::nullopt
                         : plan::fit_server(loads);
  if (!model || !plan::Forecaster(traffic, *model, {}).reproduce(traffic, "").is_close()) return;
  const Forecasts forecasts(traffic, *model, found);
  for (Advice& advice : found.advice) {
    if (!can_be_forecast(advice)) continue;
    // Where the model has no cause for what was measured, the measured split is the better guide.
    Advice revised = advice;
    forecasts.revise(revised);
    if (worth_offering(revised, found)) advice = std::move(revised);
  }
  found.advice = ranked(std::move(found.advice));
}

}  // namespace tokenpace::explain
