#include "results/summary/probe_findings.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "results/summary/verdict.h"
#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

// NaN where the sample has no such figure.
double room_ms(const Sample& sample, const Clause& clause) {
  const double streaming_ms = sample.total_ms - sample.ttft_ms;
  if (clause.metric == Metric::tps) return streaming_ms * ((sample.tps / clause.limit) - 1);
  if (clause.metric == Metric::tpot) return streaming_ms * ((clause.limit / sample.tpot_ms) - 1);
  return clause.limit - value_of(sample, clause.metric);
}

// A stall also catches the requests that are open when it begins, unless only their start counts.
double exposure_ms(const Budget& budget, const Observations& observations) {
  double exposure = 0;
  for (const Clause& clause : budget.clauses) {
    if (clause.metric == Metric::task) exposure = std::max(exposure, clause.limit);
    if (clause.metric != Metric::ttft && clause.metric != Metric::ttfo &&
        clause.metric != Metric::success)
      exposure = std::max(exposure, to_ms(observations.mean_duration()));
  }
  return exposure;
}

}  // namespace

Duration slack_of(const Budget& budget, const Observations& observations) {
  const auto& samples = observations.samples();
  const std::size_t before_pause =
      observations.probes().empty() ? samples.size() : observations.resumed_at();
  double slack_ms = to_ms(1min);
  for (const Clause& clause : budget.clauses) {
    std::vector<double> rooms;
    for (std::size_t i = 0; i < before_pause; ++i) {
      if (const double room = room_ms(samples[i], clause); room >= 0) rooms.push_back(room);
    }
    if (!rooms.empty()) slack_ms = std::min(slack_ms, stats::select_percentile(rooms, 10));
  }
  return from_ms(slack_ms);
}

ProbeFindings read_probes(const Budget& budget, const Observations& observations, Duration period) {
  constexpr double least_noise_ms = 50;
  constexpr std::int64_t recurring = 3;
  const auto& probes = observations.probes();
  std::vector<double> times;
  for (const Sample& probe : probes) {
    if (probe.fair) times.push_back(probe.duration_ms);
  }
  const std::size_t count = times.size();
  if (count < 2) return {};
  const double usual_ms = stats::select_percentile(times, 25);
  const double slack_ms = to_ms(slack_of(budget, observations));
  const auto delay_ms = [&](std::size_t i) {
    return probes[i].status == Status::ok ? probes[i].duration_ms - usual_ms : HUGE_VAL;
  };
  const double noise_ms = std::max({slack_ms / 4, usual_ms, least_noise_ms});
  const double watched_ms = to_ms(probes[count - 1].started_at - probes.front().started_at);
  const double spacing_ms = std::max(watched_ms / static_cast<double>(count - 1), 1.0);

  // In probes' worth of time: how many of the load's requests would have missed the budget.
  double misses = 0;
  ProbeFindings found;
  for (std::size_t first = 0, end = 0; first < count; first = std::max(end, first + 1)) {
    double worst_ms = 0;
    double length_ms = 0;
    for (end = first; end < count && delay_ms(end) > noise_ms; ++end) {
      worst_ms = std::max(worst_ms, delay_ms(end));
      length_ms = std::max(length_ms, to_ms(probes[end].started_at - probes[first].started_at) +
                                          probes[end].duration_ms - usual_ms);
    }
    if (end - first == 1 && worst_ms > slack_ms) ++misses;
    // A stall began before its first probe came, and so was longer than any of them shows.
    if (end - first < 2 || worst_ms < slack_ms / 2) continue;
    ++found.stalls;
    found.longest_ms = std::max(found.longest_ms, length_ms);
    const double missing_ms = length_ms + exposure_ms(budget, observations) - slack_ms;
    misses += std::max(1 + (missing_ms / spacing_ms), 1.0);
  }

  const stats::Evidence evidence{.trials = static_cast<double>(count),
                                 .misses = std::min(misses, static_cast<double>(count))};
  const stats::RateTest test{.allowed = strictest_clause(budget).allowed_miss_rate(),
                             .looks = stats::Looks::repeated};
  if (watched_ms >= to_ms(period) && stats::shows_rate_below(evidence, test)) {
    found.state = ProbeFindings::State::clear;
  } else if (watched_ms >= 2 * to_ms(period) && misses > test.allowed * evidence.trials &&
             (found.stalls >= recurring || stats::shows_rate_above(evidence, test))) {
    found.state = ProbeFindings::State::stalling;
  }
  return found;
}

}  // namespace tokenpace::results
