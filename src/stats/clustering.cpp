#include "stats/clustering.h"

#include <algorithm>
#include <cmath>

#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

constexpr double significance = 0.01;

struct Block {
  double length = 0, events = 0;
};

struct Tally {
  double n = 0, count = 0;
  int streaks = 0;
  std::vector<Block> blocks;  // as many as each is long
};

Tally tally_of(std::span<const std::uint8_t> levels, std::uint8_t least) {
  Tally tally{.n = static_cast<double>(levels.size())};
  const auto blocks = static_cast<std::size_t>(std::sqrt(tally.n));
  int last = 0;
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t from = levels.size() * block / blocks;
    const std::size_t length = (levels.size() * (block + 1) / blocks) - from;
    int events = 0;
    int streaks = 0;
    for (const std::uint8_t level : levels.subspan(from, length)) {
      const int event = level >= least ? 1 : 0;
      events += event;
      streaks += event & ~last;
      last = event;
    }
    tally.count += events;
    tally.streaks += streaks;
    tally.blocks.push_back({static_cast<double>(length), static_cast<double>(events)});
  }
  return tally;
}

double log_choose(double n, double k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

// Events that come back to back: the exact runs test, then a two-state Markov chain's inflation
// of the variance, (1 + rho) / (1 - rho).
double from_streaks(const Tally& tally) {
  const auto& [n, count, streaks, blocks] = tally;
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
double from_blocks(const Tally& tally) {
  const auto& [n, count, streaks, blocks] = tally;
  constexpr double fewest_events = 5;
  if (blocks.size() < 4 || std::min(count, n - count) < fewest_events) return 1;
  const double rate = count / n;
  double chi_squared = 0;
  for (const Block& block : blocks) {
    const double expected = rate * block.length;
    const double excess = block.events - expected;
    chi_squared += excess * excess / (expected * (1 - rate));
  }
  const auto degrees = static_cast<double>(blocks.size() - 1);
  return chi_squared_tail(chi_squared, degrees) < significance ? chi_squared / degrees : 1;
}

}  // namespace

double cluster_size(std::span<const std::uint8_t> levels, std::uint8_t least) {
  const Tally tally = tally_of(levels, least);
  if (tally.count < 2 || tally.count == tally.n) return 1;
  return std::clamp(std::max(from_streaks(tally), from_blocks(tally)), 1.0, std::sqrt(tally.n));
}

double cluster_size(const std::vector<bool>& events) {
  return cluster_size(std::vector<std::uint8_t>(events.begin(), events.end()), 1);
}

}  // namespace tokenpace::stats
