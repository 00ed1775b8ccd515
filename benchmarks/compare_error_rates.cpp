// compare_error_rates [TRIALS]: how often is compare wrong? Seeded runs on simulated servers.
#include <fmt/format.h>

#include <string>

#include "support/compare_trials.h"

namespace tokenpace {
namespace {

struct Case {
  const char* name;
  CompareTrial trial;
};

void show(std::span<const Case> cases, std::int64_t stored_requests, int trials) {
  for (Case each : cases) {
    each.trial.stored_requests = stored_requests;
    const VerdictCounts counts = count_verdicts(each.trial, trials);
    fmt::print("  {:<48}{:>7}{:>7}{:>10}{:>7}{:>10.0f}\n", each.name, counts.same, counts.faster,
               counts.undecided, counts.slower, counts.mean_requests);
  }
}

Case unchanged(const char* name, const MadeUpServer& server) { return {name, {server, server}}; }

void show_all(int trials) {
  const MadeUpServer wandering{.wander = 0.06};
  const MadeUpServer slower_and_wandering{.scale = 1.25, .wander = 0.06};
  const std::array either_way{
      Case{"7% stall for ten times the median", {{}, {.stall_share = 0.07}}},
      Case{"the same, sigma 0.5", {{.sigma = 0.5}, {.sigma = 0.5, .stall_share = 0.07}}},
      Case{"frozen 3 s in 15", {{}, {.freezes = true}}},
      Case{"the same, with replies of 70 ms", {{.scale = 0.1}, {.scale = 0.1, .freezes = true}}},
      Case{"25% slower", {{}, {.scale = 1.25}}},
      Case{"25% slower in the first token alone", {{}, {.ttft_scale = 1.25}}},
      Case{"10% slower", {{}, {.scale = 1.1}}},
      unchanged("unchanged", {}),
      unchanged("unchanged, sigma 0.05", {.sigma = 0.05}),
      unchanged("unchanged, 3% failing", {.failure_rate = 0.03}),
      unchanged("unchanged, both stall on 7%", {.stall_share = 0.07}),
      unchanged("unchanged, both freeze together", {.freezes = true, .in_step = true}),
      unchanged("unchanged, both freeze, at different moments", {.freezes = true}),
      unchanged("unchanged, slow bursts of 5", {.mean_burst = 5}),
      unchanged("unchanged, slow bursts of 30", {.mean_burst = 30}),
      unchanged("unchanged, neighbours correlated by 0.9", {.correlation = 0.9})};
  const std::array with_drift{
      unchanged("unchanged, wandering 6% either way", wandering),
      Case{"6% under, then 6% over", {{.scale = 0.94}, {.scale = 1.06}}},
      Case{"25% slower, wandering 6%", {wandering, slower_and_wandering}},
      Case{"unchanged, wandering 6%, 10 earlier runs", {wandering, wandering, 0, 10}},
      Case{"25% slower, wandering 6%, 10 earlier runs", {wandering, slower_and_wandering, 0, 10}},
      Case{"unchanged, wandering 20%, 10 earlier runs", {{.wander = 0.2}, {.wander = 0.2}, 0, 10}},
      Case{"10% slower, 10 steady earlier runs", {{}, {.scale = 1.1}, 0, 10}}};

  fmt::print("{:<50}{:>7}{:>7}{:>10}{:>7}{:>10}\n", fmt::format("{} comparisons a row", trials),
             "same", "faster", "undecided", "slower", "requests");
  fmt::print("Two targets, with default settings\n");
  show(either_way, 0, trials);
  for (const std::int64_t requests : {300, 100}) {
    fmt::print("Two stored runs of {} requests\n", requests);
    show(either_way, requests, trials);
    show(with_drift, requests, trials);
  }
}

}  // namespace
}  // namespace tokenpace

int main(int count, char** words) try {
  tokenpace::show_all(count > 1 ? std::stoi(words[1]) : 1'000);
} catch (const std::exception&) {
  return 1;
}
