#include "gateway/techniques/complexity/router_training.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/hash.h"

namespace tokenpace::gateway::complexity {
namespace {

constexpr std::uint64_t folds = 5;

struct Example {
  std::vector<Feature> features;
  double wrong = 0;
  std::uint64_t fold = 0;
};

// Nesterov's descent on the log loss, with a penalty on the squares of the weights.
std::vector<float> fitted(std::span<const Example> examples, std::uint64_t held_out) {
  constexpr double penalty = 3;
  constexpr int steps = 250;
  double steepest = penalty;
  for (const Example& example : examples) {
    for (const Feature& feature : example.features) steepest += feature.value * feature.value / 4;
  }
  const double root = std::sqrt(steepest / penalty);
  const double momentum = (root - 1) / (root + 1);
  std::vector<float> weights(Router::features);
  std::vector<float> ahead = weights;
  for (int step = 0; step < steps; ++step) {
    std::vector<double> slope(Router::features);
    for (const auto& [features, wrong, fold] : examples) {
      if (fold == held_out) continue;
      const double error = (1 / (1 + std::exp(-score_of(features, ahead)))) - wrong;
      for (const auto& [index, value] : features) slope[index] += error * value;
    }
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double next = ahead[i] - ((slope[i] + (i == 0 ? 0 : penalty * ahead[i])) / steepest);
      ahead[i] = static_cast<float>(next + (momentum * (next - weights[i])));
      weights[i] = static_cast<float>(next);
    }
  }
  return weights;
}

}  // namespace

Training train_router(std::span<const GradedCase> cases) {
  std::vector<Example> examples;
  // A question that comes twice stays in one fold.
  for (const GradedCase& each : cases)
    examples.push_back(
        {features_of(each.question), each.fast_right ? 0.0 : 1.0, hash_of(each.question) % folds});
  std::vector<std::tuple<double, std::uint64_t, const GradedCase*>> ranked;
  for (std::uint64_t fold = 0; fold < folds; ++fold) {
    const std::vector<float> weights = fitted(examples, fold);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (examples[i].fold == fold)
        ranked.emplace_back(score_of(examples[i].features, weights), hash_of("", i), &cases[i]);
    }
  }
  std::ranges::sort(ranked);

  Training made{.router = {.cases = std::ssize(cases), .weights = fitted(examples, folds)}};
  for (std::size_t percent = 0; percent <= 100; ++percent)
    made.router.percentiles.push_back(std::get<0>(ranked[(ranked.size() - 1) * percent / 100]));
  const auto all = static_cast<double>(cases.size());
  const auto quality_at = [&](double share) {
    double right = 0;
    for (double place = 0.5; const auto& [score, lot, each] : ranked)
      right += (place++ > (1 - share) * all ? each->strong_right : each->fast_right) ? 1 : 0;
    return right / all;
  };
  const auto disputed = static_cast<double>(std::ranges::count_if(
      cases, [](const GradedCase& each) { return each.fast_right != each.strong_right; }));
  const double spread = (disputed / all) - std::pow(quality_at(1) - quality_at(0), 2);
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0})
    made.points.push_back({share, quality_at(share), std::lerp(quality_at(0), quality_at(1), share),
                           1.96 * std::sqrt(std::max(spread, 0.0) * share * (1 - share) / all)});
  return made;
}

}  // namespace tokenpace::gateway::complexity
