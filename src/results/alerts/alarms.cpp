#include "results/alerts/alarms.h"

#include <utility>

#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

// In nats. Where a clause is only just met, the three sums together raise under one false alarm in
// 12,000 probes, and far fewer where it is met with room to spare.
constexpr double to_alarm = 10.5;
constexpr double to_recover = 12;
constexpr double to_clear = 8;

void learn(ShiftAlarm& alarm, const ShiftAlarm::Rule& rule) {
  constexpr std::size_t fewest = 20;
  constexpr std::size_t most = 200;
  constexpr std::int64_t stride_once_full = 7;
  std::vector<double>& history = alarm.history;
  for (const double ms : std::exchange(alarm.held, {})) {
    if (history.size() == most && ++alarm.calm_probes % stride_once_full != 0) continue;
    if (history.size() == most) history.erase(history.begin());
    history.push_back(ms);
  }
  if (history.size() < fewest) return;
  std::vector<double> sorted = history;
  stats::sort(sorted);
  const double median = stats::percentile(sorted, 50);
  // The usual level is itself an estimate.
  const double at_most =
      stats::percentile_interval(sorted, 50, 1, 0.005).high.value_or(sorted.back());
  alarm.usual_ms = median;
  alarm.limit_ms = std::max({median * (1 + rule.share), median + rule.least_ms, at_most});
}

void await_fall(ShiftAlarm& alarm, double ms, WallTime sent_at) {
  // Back under the limit is enough after a large shift; a small one must give back half its rise.
  const double midway = (alarm.usual_ms.value_or(0) + alarm.now_ms.value_or(0)) / 2;
  alarm.test.add(ms < std::min(midway, alarm.limit_ms.value_or(0)), 0.5, sent_at);
  if (alarm.test.strongest().nats >= to_clear) {
    alarm.on = false;
    alarm.test = {};
  } else if (++alarm.shifted_probes >= ShiftAlarm::probes_to_settle) {
    alarm = {.settled = true, .now_ms = alarm.now_ms};
  }
}

}  // namespace

void ClauseAlarm::add(bool missed, const Clause& clause, WallTime sent_at) {
  const double allowed = clause.allowed_miss_rate();
  if (!on) {
    rise.add(missed, allowed, sent_at);
    const stats::RiseTest::Sum evidence = rise.strongest();
    if (evidence.nats >= to_alarm) {
      *this = {.on = true,
               .since = evidence.since,
               .probes = evidence.trials,
               .misses = evidence.events};
    }
    return;
  }
  // The allowed rate against the one seen since it broke: an outage ends after a few good probes,
  // and a slight excess only after many.
  // That rate is taken low, since an alarm comes on a run of bad luck.
  const double seen = misses / probes;
  const double broken = std::clamp(seen - (2 * std::sqrt(seen * (1 - seen) / probes)),
                                   std::min(1.5 * allowed, (1 + allowed) / 2), (1 + allowed) / 2);
  recovery += stats::evidence_for(allowed, broken, missed);
  ++recovery_probes;
  recovery_misses += missed ? 1 : 0;
  if (recovery >= to_recover) {
    *this = {};
  } else if (recovery <= 0) {
    *this = {.on = true,
             .since = since,
             .probes = probes + recovery_probes,
             .misses = misses + recovery_misses};
  }
}

void ShiftAlarm::add(double ms, const Rule& rule, WallTime sent_at) {
  if (std::isnan(ms)) return;
  if (on) {
    await_fall(*this, ms, sent_at);
    return;
  }
  constexpr std::size_t most_held = 64;
  held.push_back(ms);
  if (limit_ms) test.add(ms > *limit_ms, 0.5, sent_at);
  if (test.strongest().nats >= to_alarm) {
    now_ms = std::max(stats::median(std::exchange(held, {})), limit_ms);
    on = true;
    since = test.strongest().since;
    settled = false;
    shifted_probes = 0;
    test = {};
  } else if (test.sums.back().nats == 0 || held.size() == most_held) {
    learn(*this, rule);
  }
}

}  // namespace tokenpace::results
