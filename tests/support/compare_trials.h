#pragma once
// Comparisons of simulated servers on a simulated clock, for the rates of their verdicts.

#include <array>
#include <cmath>

#include "base/random.h"
#include "commands/compare/comparison_stop.h"
#include "support/records.h"

namespace tokenpace {

struct MadeUpServer {
  double scale = 1;        // of a first token at 200 ms, and 100 more at 5 ms each
  double ttft_scale = 1;   // of the first token alone
  double sigma = 0.15;     // of each request's lognormal noise
  double correlation = 0;  // how much of the last request's noise the next one keeps
  double failure_rate = 0;
  double stall_share = 0;  // of requests, whose first token takes ten times the median
  double mean_burst = 0;   // a tenth of requests fall in bursts of this length, twice as slow
  bool freezes = false;    // it holds every first token for 3 s in each 15 s
  bool in_step = false;    // and at the same moments as any other that does
  double wander = 0;       // each run is slower or faster by up to this share
};

// One virtual user's requests to it, over one run.
class MadeUpRun {
 public:
  MadeUpRun(const MadeUpServer& server, Random& random)
      : server_(server),
        random_(random),
        scale_(server.scale * (1 + (server.wander * ((2 * random.uniform()) - 1)))),
        phase_ms_((server.in_step ? 0 : 15'000) * random.uniform()),
        noise_(random.normal()),
        in_burst_(server.mean_burst > 0 && random.chance(0.1)) {}

  // Sends one at `clock_ms`, and moves that on to its end.
  void send(double& clock_ms) {
    Record record = next(side.observations.requests(), clock_ms);
    record.started_at = WallTime{} + std::chrono::round<WallTime::duration>(from_ms(clock_ms));
    clock_ms += *record.duration_ms;
    side.observations.add(record);
  }

  compare::ComparedSide side{.run = "r", .info = {.conditions = {.interleaved = true}}};

 private:
  Record next(std::int64_t id, double clock_ms) {
    if (server_.mean_burst > 0 && random_.chance((in_burst_ ? 1 : 1.0 / 9) / server_.mean_burst))
      in_burst_ = !in_burst_;
    const double kept = server_.correlation;
    noise_ = (kept * noise_) + (std::sqrt(1 - (kept * kept)) * random_.normal());
    if (random_.chance(server_.failure_rate)) return failed_record(id);
    const double slow = scale_ * (in_burst_ ? 2 : 1);
    double ttft_ms = 200 * server_.ttft_scale * slow * std::exp(server_.sigma * noise_);
    if (random_.chance(server_.stall_share)) ttft_ms += 9 * 200 * scale_;
    if (server_.freezes) ttft_ms += std::max(3'000 - std::fmod(clock_ms + phase_ms_, 15'000), 0.0);
    Record record = good_record(id, ttft_ms);
    record.tpot_ms = 5 * slow * std::exp(server_.sigma * random_.normal());
    record.tps = 1e3 / *record.tpot_ms;
    record.max_gap_ms = 8 * slow * std::exp(0.45 * random_.normal());
    record.duration_ms = record.total_ms = ttft_ms + (100 * *record.tpot_ms);
    return record;
  }

  MadeUpServer server_;
  Random& random_;
  double scale_, phase_ms_, noise_;
  bool in_burst_;
};

inline compare::ComparedSide stored_run(const MadeUpServer& server, Random& random,
                                        std::int64_t requests) {
  MadeUpRun run(server, random);
  double clock_ms = 0;
  for (std::int64_t sent = 0; sent < requests; ++sent) run.send(clock_ms);
  run.side.info.ending = StopReason::limit;
  return std::move(run.side);
}

struct CompareTrial {
  MadeUpServer before, after;
  std::int64_t stored_requests = 0;  // in each of two runs; with none, they are measured live
  int earlier_runs = 0;              // of the first server, in the store

  compare::PairComparison operator()(Random& random) const {
    return stored_requests > 0 ? stored(random) : live(random);
  }

  compare::PairComparison stored(Random& random) const {
    compare::ComparedSide first = stored_run(before, random, stored_requests);
    compare::ComparedSide second = stored_run(after, random, stored_requests);
    second.run = "later";
    for (int run = 0; run < earlier_runs; ++run)
      first.history.push_back(
          compare::medians_of(stored_run(before, random, stored_requests).observations));
    second.history = first.history;
    return compare::compare_pair(first, second, {}, 1);
  }

  // With default settings: whichever has had less time goes next.
  compare::PairComparison live(Random& random) const {
    const compare::CompareRule rule{.until_decided = true};
    compare::ComparisonStop stop(rule, 1);
    MadeUpRun first(before, random);
    MadeUpRun second(after, random);
    const auto time_of = [](const MadeUpRun& run) { return run.side.observations.busy_ms(); };
    for (double clock_ms = 0; !stop.enough(first.side, second.side);) {
      MadeUpRun& next = time_of(first) <= time_of(second) ? first : second;
      if (time_of(next) >= to_ms(compare::ComparisonStop::most_time)) break;
      next.send(clock_ms);
    }
    first.side.info.ending = second.side.info.ending = StopReason::limit;
    return compare::compare_pair(first.side, second.side, rule, 1);
  }
};

struct VerdictCounts {
  int same = 0, faster = 0, undecided = 0, slower = 0;
  double mean_requests = 0;  // to the second server
};

inline VerdictCounts count_verdicts(const CompareTrial& trial, int trials) {
  Random random(1);
  VerdictCounts counts;
  const std::array by_verdict{&counts.same, &counts.faster, &counts.undecided, &counts.slower};
  for (int i = 0; i < trials; ++i) {
    const compare::PairComparison pair = trial(random);
    ++*by_verdict.at(static_cast<std::size_t>(pair.verdict));
    counts.mean_requests += static_cast<double>(pair.after.requests) / trials;
  }
  return counts;
}

}  // namespace tokenpace
