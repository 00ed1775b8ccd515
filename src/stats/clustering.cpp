#include "stats/clustering.h"

#include <algorithm>
#include <cmath>

#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

constexpr double significance = 0.01;

double log_choose(double n, double k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

// Events that come back to back: the exact runs test, then a two-state Markov chain's inflation
// of the variance, (1 + rho) / (1 - rho).
double from_streaks(const std::vector<bool>& events, double count) {
  const auto n = static_cast<double>(events.size());
  int streaks = 0;
  bool last = false;
  for (const bool event : events) {
    streaks += event && !last ? 1 : 0;
    last = event;
  }
  const double expected = count * (n - count + 1) / n;
  if (streaks >= expected) return 1;
  double chance = 0;
  for (int fewer = streaks; fewer >= 1 && chance < significance; --fewer) {
    const double term = std::exp(log_choose(count - 1, fewer - 1) +
                                 log_choose(n - count + 1, fewer) - log_choose(n, count));
    chance += term;
    if (term < 1e-12) break;
  }
  return chance < significance ? (2 * expected / streaks) - 1 : 1;
}

// Stretches in which events are merely more frequent: the spread of their count between blocks,
// over the spread that independent events would have.
double from_blocks(const std::vector<bool>& events, double count) {
  const auto n = static_cast<double>(events.size());
  const auto blocks = static_cast<std::ptrdiff_t>(std::sqrt(n));
  constexpr double fewest_events = 5;
  if (blocks < 4 || std::min(count, n - count) < fewest_events) return 1;
  const double rate = count / n;
  double chi_squared = 0;
  for (std::ptrdiff_t block = 0; block < blocks; ++block) {
    const auto first = events.begin() + (std::ssize(events) * block / blocks);
    const auto last = events.begin() + (std::ssize(events) * (block + 1) / blocks);
    const double expected = rate * static_cast<double>(last - first);
    const double excess = static_cast<double>(std::count(first, last, true)) - expected;
    chi_squared += excess * excess / (expected * (1 - rate));
  }
  const auto degrees = static_cast<double>(blocks - 1);
  return chi_squared_tail(chi_squared, degrees) < significance ? chi_squared / degrees : 1;
}

}  // namespace

double cluster_size(const std::vector<bool>& events) {
  const auto n = static_cast<double>(events.size());
  const auto count = static_cast<double>(std::count(events.begin(), events.end(), true));
  if (count < 2 || count == n) return 1;
  const double size = std::max(from_streaks(events, count), from_blocks(events, count));
  return std::clamp(size, 1.0, std::sqrt(n));
}

}  // namespace tokenpace::stats
