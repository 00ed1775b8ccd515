#pragma once

// Trains a complexity router on graded cases, and cross-validates it.

#include <span>
#include <string>
#include <vector>

#include "gateway/techniques/complexity/router.h"

namespace tokenpace::gateway::complexity {

struct GradedCase {
  std::string question;
  bool fast_right = false, strong_right = false;
};

struct Training {
  static constexpr std::size_t fewest_cases = 20;

  // The share of right answers when the hardest `strong_share` go to the strong model, each case
  // being judged by a model that had not seen it; and when as many are chosen by chance.
  struct Point {
    double strong_share = 0, quality = 0, by_chance = 0;
    double margin = 0;  // that 95% of such choices stay within
  };

  Router router;
  std::vector<Point> points;  // from none to all, in quarters
};

Training train_router(std::span<const GradedCase> cases);

}  // namespace tokenpace::gateway::complexity
