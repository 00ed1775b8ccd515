#pragma once
// Scores the variants before the finals.
#include <map>
#include <span>
#include <string>

#include "commands/tune/tuning.h"

namespace tokenpace::tune {

// How promising each variant looks before the finals. These are rules of thumb that only save time:
// nothing is claimed on them.
class Screening {
 public:
  Screening(std::span<const Launch> launches, const TuneRule& rule, std::string reference,
            std::map<std::string, results::Quality> qualities);

  // Lower is better, and 0.1 is about 10%. Infinite for one that cannot win.
  [[nodiscard]] double loss(const std::string& variant) const;
  [[nodiscard]] double overrun(const std::string& variant) const;  // the same, of the budget alone

  // Beside the reference, from the worst to the best.
  [[nodiscard]] bool is_poor(const std::string& variant) const { return !within(variant, 0.14, 2); }
  [[nodiscard]] bool may_lead(const std::string& variant) const { return within(variant, 0, 0.5); }
  [[nodiscard]] bool helps(const std::string& variant) const { return within(variant, -0.02, 0); }

 private:
  // Is it nearer the budget, or behind by no more than the larger of `margin` and so many `noises`?
  [[nodiscard]] bool within(const std::string& variant, double margin, double noises) const;

  std::span<const Launch> launches_;
  TuneRule rule_;
  std::string reference_;
  std::map<std::string, results::Quality> qualities_;
  LaunchMetric goal_;
  stats::Rounds rounds_;
};

}  // namespace tokenpace::tune
