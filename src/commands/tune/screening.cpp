#include "commands/tune/screening.h"

#include <algorithm>
#include <cmath>

#include "stats/moments.h"

namespace tokenpace::tune {
namespace {

constexpr double weight_of_the_budget = 4;
constexpr double loss_for_worse_answers = 3;

}  // namespace

// A search for each one's capacity would take too long, so the room left at a heavy load stands in.
Screening::Screening(std::span<const Launch> launches, const TuneRule& rule, std::string reference,
                     std::map<std::string, results::Quality> qualities)
    : launches_(launches),
      rule_(rule),
      reference_(std::move(reference)),
      qualities_(std::move(qualities)),
      goal_(rule.aim == Objective::capacity ? LaunchMetric::strain : rule.goal()),
      rounds_(rounds_of(launches, goal_, false)) {}

double Screening::overrun(const std::string& variant) const {
  stats::Moments logs;
  for (const Launch& launch : launches_) {
    if (launch.variant == variant && launch.stage != SearchStage::pilot &&
        launch.launch_metrics.contains(LaunchMetric::overrun) && rule_.aim != Objective::capacity)
      logs.add(std::log(launch.launch_metrics.at(LaunchMetric::overrun)));
  }
  return logs.mean;
}

double Screening::loss(const std::string& variant) const {
  const std::optional<double> level = rounds_.level(variant);
  if (!level || has_failed(launches_, variant)) return HUGE_VAL;
  const double loss = ((more_is_better(goal_) ? -1 : 1) * std::log(*level)) +
                      (weight_of_the_budget * overrun(variant));
  if (!qualities_.contains(variant)) return loss;
  const results::Quality& own = qualities_.at(variant);
  if (rule_.min_quality &&
      results::quality_verdict(own, *rule_.min_quality) == results::Verdict::fail)
    return HUGE_VAL;
  // With a minimum quality, one that is not shown to reach it cannot win; otherwise one that is
  // shown to be worse than another.
  const bool worse =
      (rule_.min_quality &&
       results::quality_verdict(own, *rule_.min_quality) != results::Verdict::pass) ||
      (rule_.aim == Objective::quality && std::ranges::any_of(qualities_, [&](const auto& other) {
         return other.second.value > own.value && results::differ_clearly(other.second, own);
       }));
  return loss + (worse ? loss_for_worse_answers : 0);
}

bool Screening::within(const std::string& variant, double margin, double noises) const {
  constexpr double nearer = 0.02;
  if (std::isinf(loss(variant))) return false;
  if (overrun(variant) + nearer < overrun(reference_)) return true;
  if (noises == 0) return loss(variant) <= loss(reference_) + margin;
  // The tail of one short launch is rougher than its median.
  const double forgiven = weight_of_the_budget * std::min(overrun(variant), 0.05 * noises);
  return loss(variant) - forgiven <= loss(reference_) + std::max(margin, noises * rounds_.noise());
}

}  // namespace tokenpace::tune
