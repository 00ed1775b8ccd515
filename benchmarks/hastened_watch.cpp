// hastened_watch STORE WEBHOOK TARGET…: a real watch, on a clock that skips the waits between
// probes. It prints its address. At each hour it prints a line, and waits for a line of input.
#include <iostream>

#include "commands/common/bench_plan.h"
#include "commands/watch/watch.h"

namespace tokenpace {
namespace {

void run_watch(const std::vector<std::string>& words) {
  BenchOptions flags{.targets = {words.begin() + 2, words.end()}, .output_tokens = {"3"}};
  flags.conditions.budget = "ttft=250ms";
  flags.target.settings.price = parse_price("0.15,0.60");
  const auto targets = open_targets(flags.targets, flags.target, 1, true);
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(flags, targets);
  for (loadgen::BenchmarkSpec& spec : plan) spec.conditions.every_ms = 60'000;
  const Target webhook = target_from_url(words[1]);

  WallTime time = std::chrono::floor<std::chrono::days>(wall_now()) - (7 * 24h);
  WallTime next_hour = time + 1h;
  std::atomic<bool> over = false;
  const auto skip_to = [&](WallTime until) {
    time = std::max(time, std::min(until, next_hour));
    if (time < next_hour) return;
    next_hour += 1h;
    std::cout << format_time(time) << '\n' << std::flush;
    std::string line;
    over = !std::getline(std::cin, line);
  };
  watch::Watch watch({.daily_usd = 1,
                      .seed = 1,
                      .database_path = words[0],
                      .port = 0,
                      .webhook = std::pair(webhook, net::Route{.origin = webhook.url})},
                     plan,
                     {.now = [&] { return time; },
                      .sleep_until = skip_to,
                      .interrupted = [&] { return over.load(); },
                      .log = [](auto, const auto&) {}});
  std::cout << watch.server().url() << '\n' << std::flush;
  watch.run();
}

}  // namespace
}  // namespace tokenpace

int main(int count, char** words) try {
  if (count < 4) return 2;
  tokenpace::run_watch({words + 1, words + count});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
