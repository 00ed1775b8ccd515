#pragma once
// Feeds simulated probes to a watch's monitor.

#include <cmath>
#include <vector>

#include "base/random.h"
#include "results/alerts/monitor.h"
#include "support/records.h"

namespace tokenpace {

// A made-up target under a monitor.
struct Watched {
  struct Spell {
    std::int64_t probes = 0;
    double median_ms = 100, sigma = 0.15, failing = 0;
  };
  struct Heard {
    results::AlertEvent event;
    std::int64_t after;  // probes into the Spell
  };

  std::vector<Heard> through(const Spell& spell) {
    std::vector<Heard> heard;
    for (std::int64_t probe = 1; probe <= spell.probes; ++probe, ++id) {
      const double ms = spell.median_ms * std::exp(spell.sigma * random.normal());
      if (const auto alert =
              monitor.add(random.chance(spell.failing) ? failed_record(id) : good_record(id, ms)))
        heard.push_back({alert->event, probe});
    }
    return heard;
  }

  results::Monitor monitor{parse_budget("ttft=1s"), 0.25};
  Random random{1};
  std::int64_t id = 0;
};

}  // namespace tokenpace
