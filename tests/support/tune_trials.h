#pragma once
// Runs of the real `tune` search on a simulated engine whose true figures are known.

#include <cmath>
#include <map>
#include <random>
#include <string>

#include "commands/tune/search.h"
#include "stats/moments.h"
#include "support/records.h"

namespace tokenpace {

// Each option that a variant has multiplies the engine's figures by the option's own.
struct PaperEngine {
  struct Traits {
    double first_output = 1, generation = 1, right = 1;
    bool crashes = false;
    bool decays = false;  // it turns slow, but only in a launch as long as a confirmation
  };
  std::map<std::string, Traits> options;            // "a=1", or "default" for that variant alone
  double launch_noise = 0.03, request_noise = 0.1;  // the sigmas of their logs
  double drift = 0;                                 // with each launch
  double spikes = 0;  // the share of launches that are half as slow again
  std::optional<std::string> budget;
  std::mt19937_64 chance{1};  // NOLINT(bugprone-random-generator-seed): trials must repeat
  std::function<bool(const tune::Launch&)> also_crashes;

  [[nodiscard]] Traits traits_of(const std::string& variant) const {
    Traits all;
    for (const std::string_view part : split(variant, ' ')) {
      const auto found = options.find(std::string(part));
      const Traits own = found == options.end() ? Traits{} : found->second;
      all = {all.first_output * own.first_output, all.generation * own.generation,
             all.right * own.right, all.crashes || own.crashes, all.decays || own.decays};
    }
    return all;
  }

  // 100 ms to the first output, and 500 ms more to the last.
  void launch(const tune::LaunchRequest& request, tune::LaunchHistory& history) {
    tune::Launch launch = request.launch;
    const Traits traits = traits_of(launch.variant);
    if (traits.crashes || (also_crashes && also_crashes(launch)))
      launch.failure = tune::LaunchFailure::crashed;
    const auto place = std::ssize(history.launches());
    const auto noise = [&](double sigma) {
      return std::exp(sigma * std::normal_distribution()(chance));
    };
    const bool confirming = launch.stage == tune::SearchStage::confirm;
    const double slowness = (confirming && traits.decays ? 20 : 1) * noise(launch_noise) *
                            std::pow(1 + drift, place) *
                            (std::bernoulli_distribution(spikes)(chance) ? 1.5 : 1);
    std::vector<Record> records;
    std::vector<results::ResultSummary> results;
    const auto measure = [&](Conditions conditions, std::int64_t count) {
      const std::int64_t index = (2 * place) + std::ssize(results);
      conditions.target = launch.variant;
      conditions.max_requests = count;
      const results::Observations observations = observe(count, [&](std::int64_t id) {
        Record record =
            good_record(id, 100 * traits.first_output * slowness * noise(request_noise));
        record.total_ms = *record.ttft_ms + (500 * traits.generation * slowness);
        record.result = index;
        record.prompt = id;
        if (conditions.purpose) record.correct = static_cast<double>(id) < 40 * traits.right;
        return records.emplace_back(record);
      });
      results.push_back(results::summarise(
          {.index = index, .conditions = conditions, .ending = StopReason::limit}, observations));
    };
    const std::int64_t requests = launch.stage == tune::SearchStage::finals ? 25 : 8;
    measure({.budget = budget}, confirming ? 73 : requests);
    if (request.evaluation) measure({.prompt_count = 40, .purpose = Purpose::eval}, 40);
    history.add(launch, results, records);
  }
};

// Settings a, b, c and so on, each with the options 0, 1 and 2.
inline config::Recipe paper_recipe(int settings) {
  config::Recipe recipe;
  for (int i = 0; i < settings; ++i) {
    recipe.settings.push_back({.name = std::string(1, static_cast<char>('a' + i)),
                               .options = {{.name = "0"}, {.name = "1"}, {.name = "2"}}});
  }
  return recipe;
}

inline tune::Tuning tune_on_paper(PaperEngine& engine, const config::Recipe& recipe,
                                  const tune::SearchPlan& plan, tune::LaunchHistory& history,
                                  std::size_t most_launches = 1'000) {
  const auto launch = [&](const tune::LaunchRequest& request) {
    if (history.launches().size() >= most_launches) return false;
    engine.launch(request, history);
    return true;
  };
  const tune::SearchProgress search_progress =
      tune::search(recipe, plan, history, launch, [](const auto&) { return ""; });
  return tune::tuning_of(history, search_progress, plan.rule);
}

struct TuneRates {
  double left_the_default = 0;  // for a variant that is no better
  double found_a_gain = 0;
  double effects_covered = 0, finals_covered = 0;
};

// Over many searches of six settings.
inline TuneRates tune_rates(PaperEngine engine, int searches) {
  TuneRates rates;
  std::array<stats::Moments, 2> covered;
  for (int search = 0; search < searches; ++search) {
    tune::LaunchHistory history;
    const tune::Tuning tuning = tune_on_paper(engine, paper_recipe(6), {}, history);
    if (const std::string& winner = tuning.winner()->name(); winner != "default")
      (engine.traits_of(winner).first_output < 1 ? rates.found_a_gain : rates.left_the_default) +=
          1.0 / searches;
    for (const tune::RankedVariant* each : tuning.all()) {
      const double truth = engine.traits_of(each->name()).first_output;
      for (std::size_t i = 0; const tune::Effects& effects : {each->screened, each->confirmed}) {
        stats::Moments& share = covered.at(i++);
        if (!effects.contains(tune::LaunchMetric::ttfo)) continue;
        const stats::Interval& interval = effects.at(tune::LaunchMetric::ttfo).interval;
        share.add(interval.low <= truth && interval.high >= truth ? 1 : 0);
      }
    }
  }
  rates.effects_covered = covered[0].mean;
  rates.finals_covered = covered[1].mean;
  return rates;
}

}  // namespace tokenpace
