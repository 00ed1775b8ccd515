#pragma once
// Detects a broken budget, and a rise in median latency. docs/design/alerts.md gives the method.
#include <optional>
#include <vector>

#include "results/summary/verdict.h"
#include "stats/cusum.h"

namespace tokenpace::results {

// Is one clause missed more often than it allows?
struct ClauseAlarm {
  void add(bool missed, const Clause& clause, WallTime sent_at);

  bool on = false;
  WallTime since;  // when the misses that set it off began
  stats::RiseTest rise;
  double probes = 0, misses = 0;  // since it broke, less the good spell that may be ending it
  double recovery = 0, recovery_probes = 0, recovery_misses = 0;

  static void fields(auto& self, auto&& visit) {
    visit("on", self.on);
    visit("since", self.since);
    stats::RiseTest::fields(self.rise, visit);
    visit("probes", self.probes);
    visit("misses", self.misses);
    visit("mending", self.recovery);
    visit("mending_probes", self.recovery_probes);
    visit("mending_misses", self.recovery_misses);
  }
};

// Has the median of a time risen well above its usual one?
struct ShiftAlarm {
  static constexpr std::int64_t probes_to_settle = 1'440;

  struct Rule {
    double share = 0.25;  // a smaller rise is none
    double least_ms = 5;  // nor is this
  };
  void add(double ms, const Rule& rule, WallTime sent_at);

  bool on = false;
  WallTime since;        // when the rise began
  bool settled = false;  // it last went off because the new level had lasted, and is now the usual
  stats::RiseTest test;  // for a rise, and while it is on, for the fall
  std::optional<double> usual_ms, limit_ms, now_ms;
  std::int64_t calm_probes = 0, shifted_probes = 0;
  std::vector<double> history;  // from which the usual is taken
  std::vector<double> held;     // which may yet prove to be the start of a shift

  static void fields(auto& self, auto&& visit) {
    visit("on", self.on);
    visit("since", self.since);
    stats::RiseTest::fields(self.test, visit);
    visit("usual_ms", self.usual_ms);
    visit("limit_ms", self.limit_ms);
    visit("now_ms", self.now_ms);
    visit("calm_probes", self.calm_probes);
    visit("shifted_probes", self.shifted_probes);
  }
};

}  // namespace tokenpace::results
