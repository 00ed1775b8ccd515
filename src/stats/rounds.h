#pragma once
// Compares variants that were measured in the same rounds.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stats/ratio.h"

namespace tokenpace::stats {

// One figure, above zero, of one variant in one round.
struct Reading {
  std::string variant;
  std::int64_t round = 0;
  double value = 0;
};

// A randomised block design on the log scale: whatever a round did to all variants alike drops out,
// and what is left over is the noise.
class Rounds {
 public:
  // `least_noise` is the minimum for the standard deviation of a log reading.
  explicit Rounds(std::vector<Reading> readings, double least_noise = 0);

  // Its figure in a typical round. Nothing for a variant that has no reading.
  [[nodiscard]] std::optional<double> level(const std::string& variant) const;
  [[nodiscard]] double noise() const { return noise_; }

  // Over the rounds that both were in; nothing where there is none. The interval misses with about
  // `risk`, and is unbounded until some variant has been measured twice.
  [[nodiscard]] std::optional<Ratio> ratio(const std::string& before, const std::string& after,
                                           double risk) const;

 private:
  std::vector<Reading> logs_;
  std::map<std::string, double> of_variant_;
  std::map<std::int64_t, double> of_round_;
  double noise_ = 0, degrees_ = 0;
};

}  // namespace tokenpace::stats
