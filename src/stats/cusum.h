#pragma once
// Page's CUSUM test, for a stream of events that is checked after every one.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.h"

namespace tokenpace::stats {

// The evidence, in nats, that one outcome gives for a rate of events against another.
inline double evidence_for(double rate, double against, bool event) {
  return event ? std::log(rate / against) : std::log((1 - rate) / (1 - against));
}

// Has the rate risen above a usual one? At the usual rate, one sum passes a threshold of h no more
// than once in e^h trials on average (Lorden, 1971).
struct RiseTest {
  struct Sum {
    double nats = 0;
    double trials = 0, events = 0;  // since it last stood at zero
    WallTime since;                 // the first of those trials: when the rise most likely began
  };
  static constexpr std::array odds_ratios{2.2, 7.0, 200.0};
  std::array<Sum, odds_ratios.size()> sums{};  // for a slight rise, a clear one and a steep one

  void add(bool event, double usual, WallTime at) {
    for (std::size_t i = 0; Sum & sum : sums) {
      const double odds = odds_ratios.at(i++) * usual / (1 - usual);
      sum = {sum.nats + evidence_for(odds / (1 + odds), usual, event), sum.trials + 1,
             sum.events + (event ? 1 : 0), sum.trials == 0 ? at : sum.since};
      if (sum.nats <= 0) sum = {};
    }
  }
  [[nodiscard]] const Sum& strongest() const {
    return *std::ranges::max_element(sums, {}, &Sum::nats);
  }

  static void fields(auto& self, auto&& visit) {
    constexpr std::array<std::array<const char*, 4>, 3> names{
        {{"slight", "slight_trials", "slight_events", "slight_since"},
         {"clear", "clear_trials", "clear_events", "clear_since"},
         {"steep", "steep_trials", "steep_events", "steep_since"}}};
    for (std::size_t i = 0; i < names.size(); ++i) {
      visit(names.at(i)[0], self.sums.at(i).nats);
      visit(names.at(i)[1], self.sums.at(i).trials);
      visit(names.at(i)[2], self.sums.at(i).events);
      visit(names.at(i)[3], self.sums.at(i).since);
    }
  }
};

}  // namespace tokenpace::stats
