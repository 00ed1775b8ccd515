// How often does a trial stop wrongly, and how soon are a worse route and a wrong model caught?
#include <fmt/format.h>

#include <algorithm>

#include "support/made_up_trials.h"

namespace tokenpace::made_up {
namespace {

constexpr std::int64_t rounds = 200;

// Those that happened, in rising order.
std::vector<std::int64_t> stops_of(const auto& round) {
  std::vector<std::int64_t> stops;
  for (std::uint64_t seed = 1; seed <= rounds; ++seed) {
    if (const auto at = round(seed)) stops.push_back(*at);
  }
  std::ranges::sort(stops);
  return stops;
}

bool seldom(std::string_view title, const std::vector<std::int64_t>& stops) {
  fmt::print("  {:<58}{} of {}\n", title, stops.size(), rounds);
  return 20 * std::ssize(stops) <= rounds;
}

bool soon(std::string_view title, const std::vector<std::int64_t>& stops, std::int64_t limit) {
  const auto within =
      std::ranges::count_if(stops, [&](std::int64_t at) { return at > 0 && at <= limit; });
  fmt::print("  {:<58}{} of {} within {}; median {}\n", title, within, rounds, limit,
             stops.empty() ? 0 : stops[stops.size() / 2]);
  return within == rounds;
}

int run() {
  const auto trials = [](const TrialTraffic& traffic) {
    return stops_of([&](std::uint64_t seed) { return stop_of_a_trial(traffic, 2'000, seed); });
  };
  const auto models = [](double then, double now, std::int64_t after) {
    return stops_of(
        [&](std::uint64_t seed) { return pause_of_a_model({then, now}, 1'000, after, seed); });
  };
  std::vector<bool> met;
  fmt::print("Equal routes that stopped within 2,000 of the candidate's requests (target: 5%)\n");
  met.push_back(seldom("conversations of 3 turns", trials({})));
  met.push_back(seldom("of 12 turns, which differ greatly",
                       trials({.between_conversations = 1, .turns = 12})));
  met.push_back(
      seldom("each route has slow spells of its own", trials({.share = 0.5, .spells = 2})));
  fmt::print("Worse routes that stopped, by the candidate's requests\n");
  met.push_back(soon("twice as slow", trials({.slower_by = 2}), 300));
  met.push_back(
      soon("twice as slow, with twice the noise", trials({.slower_by = 2, .noise = 1}), 300));
  soon("twice as slow, in conversations of 12 turns", trials({.slower_by = 2, .turns = 12}), 300);
  soon("a tenth of its requests fail", trials({.more_failures = 0.1}), 300);
  fmt::print("Models that were paused under a floor of 80%, by checks since they changed\n");
  met.push_back(soon("from 95% agreement to none", models(0.95, 0, 1'000), 50));
  soon("from 95% to 50%", models(0.95, 0.5, 1'000), 50);
  soon("from 95% to 70%", models(0.95, 0.7, 5'000), 1'000);
  met.push_back(seldom("always 90%, for 20,000 checks", models(0.9, 0.9, 19'000)));
  return std::ranges::count(met, false) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace tokenpace::made_up

int main() { return tokenpace::made_up::run(); }
