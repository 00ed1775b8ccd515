// How often does a server that stalls pass? Seeded runs of bench on a simulated clock.
#include <fmt/format.h>

#include "support/stall_trials.h"

namespace {

using namespace std::chrono_literals;
using tokenpace::StallingServer;

constexpr int trials = 200;
constexpr std::uint64_t seed = 1;

void show(std::string_view name, const StallingServer& server, const char* budget = "ttft=400ms") {
  for (const std::int64_t users : {0, 1, 8}) {
    const auto shares = tokenpace::run_stall_trials(
        server, tokenpace::stall_conditions(users, budget), trials, seed);
    fmt::print("{:<52} {:>7} {:>6.1f}% {:>6.1f}% {:>8.1f}% {:>9.0f} {:>8.0f}\n", name,
               users > 0 ? fmt::to_string(users) : "default", shares.pass * 100, shares.fail * 100,
               shares.undecided * 100, shares.mean_requests, shares.mean_period_s);
  }
}

// The first token takes 100 ms, so a freeze makes requests miss ttft=400ms for its length less
// 300 ms.
void show_stalls() {
  fmt::print("{} simulated runs a row, of bench with a budget and no length.\n", trials);
  fmt::print("{:<52} callers    pass    fail undecided  requests  seconds\n", "server");
  show("sound", {});
  show("sound, one slot, replies of 3 s", {.stream = 3s, .one_slot = true});
  show("sound, but 1% of requests take 3 s more", {.slow_share = 0.01});
  show("2% miss: frozen 0.7 s in 20", {.freeze = 700ms});
  show("5% miss: frozen 1.3 s in 20", {.freeze = 1'300ms});
  show("10% miss: frozen 2.3 s in 20", {.freeze = 2'300ms});
  show("10% miss: first tokens held 2.3 s in 20", {.freeze = 2'300ms, .holds_streams = false});
  show("10% miss: frozen 0.6 s in 3", {.freeze = 600ms, .every = 3s});
  show("10% miss: frozen at uneven times", {.freeze = 2'500ms, .irregular = true});
  show("10% miss: frozen 2.3 s in 20, replies of 50 ms", {.stream = 50ms, .freeze = 2'300ms});
  show("10% miss: frozen 2.3 s in 20, replies of 5 s", {.stream = 5s, .freeze = 2'300ms});
  show("10% miss: frozen 4.9 s in 20, against ttft=3s", {.freeze = 4'900ms}, "ttft=3s");
  show("sound, against total=2s", {.stream = 1s}, "total=2s");
  show("13% miss: frozen 1.8 s in 15, against total=2s",
       {.stream = 1s, .freeze = 1'800ms, .every = 15s}, "total=2s");
  show("11% miss: later tokens held 2 s in 20, gap=400ms",
       {.freeze = 2s, .holds_first_tokens = false}, "gap=400ms");
  show("18% miss: first tokens held 3 s in 15",
       {.freeze = 3s, .every = 15s, .holds_streams = false});
  show("slow from 30 s on", {.slow_after = 30s});
}

}  // namespace

int main() try { show_stalls(); } catch (const std::exception&) {
  return 1;
}
