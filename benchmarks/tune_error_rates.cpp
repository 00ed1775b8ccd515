// How often `tune` is misled by noise, on an engine whose true figures are known.
#include <fmt/format.h>

#include "support/tune_trials.h"

int main() {
  using namespace tokenpace;
  constexpr int searches = 1'000;
  const std::vector<std::pair<const char*, PaperEngine>> machines{{"steady", {}},
                                                                  {"noisy", {.launch_noise = 0.1}},
                                                                  {"drifting", {.drift = 0.01}},
                                                                  {"spiky", {.spikes = 0.1}}};
  fmt::print("\ntune, {} simulated searches each\n{:<10}{:>14}{:>18}{:>17}{:>16}\n", searches, "",
             "false winner", "20% gain found", "effects cover", "finals cover");
  for (const auto& [name, even] : machines) {
    PaperEngine uneven = even;
    uneven.options = {{"c=1", {.first_output = 0.8}}, {"a=2", {.first_output = 1.5}}};
    const TuneRates none = tune_rates(even, searches);
    const TuneRates some = tune_rates(uneven, searches);
    fmt::print("{:<10}{:>13.1f}%{:>17.1f}%{:>16.1f}%{:>15.1f}%\n", name,
               100 * none.left_the_default, 100 * some.found_a_gain,
               100 * std::min(none.effects_covered, some.effects_covered),
               100 * std::min(none.finals_covered, some.finals_covered));
  }
}
