// How soon a watch's alerts come, and how often they are false, on simulated probes.
#include <fmt/format.h>

#include "stats/percentile.h"
#include "support/probes.h"

namespace tokenpace {
namespace {

constexpr std::int64_t a_week = 10'080;
constexpr int trials = 200;

void false_alarms(std::string_view name, Watched::Spell spell) {
  spell.probes = a_week;
  std::int64_t alarms = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    for (const auto& heard : Watched{.random = Random(seed)}.through(spell))
      alarms += heard.event == results::AlertEvent::budget_broken ||
                        heard.event == results::AlertEvent::latency_shifted
                    ? 1
                    : 0;
  }
  fmt::print("  {:<44}{:>6} in {} weeks\n", name, alarms, trials);
}

void incident(std::string_view name, Watched::Spell spell) {
  spell.probes = 1'400;
  std::vector<double> to_alert;
  std::vector<double> to_recover;
  int just_two = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    Watched watched{.random = Random(seed)};
    watched.through({.probes = 300, .sigma = spell.sigma});
    const auto during = watched.through(spell);
    const auto after = watched.through({.probes = 3'000, .sigma = spell.sigma});
    if (!during.empty()) to_alert.push_back(static_cast<double>(during.front().after));
    if (!after.empty()) to_recover.push_back(static_cast<double>(after.back().after));
    just_two += during.size() == 1 && after.size() == 1 ? 1 : 0;
  }
  fmt::print("  {:<44}{:>6}{:>9}{:>10}{:>10}\n", name, to_alert.size(),
             stats::median(to_alert).value_or(0), stats::median(to_recover).value_or(0), just_two);
}

}  // namespace
}  // namespace tokenpace

int main() try {
  using namespace tokenpace;
  fmt::print("Alerts where nothing changes, at a probe a minute\n");
  false_alarms("steady, sigma 0.15", {});
  false_alarms("noisy, sigma 0.6", {.sigma = 0.6});
  false_alarms("2% failing, where 5% may", {.failing = 0.02});
  false_alarms("5% failing, where 5% may", {.failing = 0.05});
  fmt::print(
      "Of {} incidents of 1,400 probes: found; median probes to alert and to recover; exactly two "
      "calls\n",
      trials);
  incident("an outage", {.failing = 1});
  incident("30% failing", {.failing = 0.3});
  incident("10% failing", {.failing = 0.1});
  incident("twice as slow", {.median_ms = 200});
  incident("40% slower", {.median_ms = 140});
  incident("twice as slow, sigma 0.5", {.median_ms = 200, .sigma = 0.5});
} catch (const std::exception&) {
  return 1;
}
