#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/budget.h"
#include "core/random.h"
#include "core/record.h"
#include "routing/wait_fit.h"
#include "routing/window.h"

namespace tokenpace::routing {

// What followed the first token of a reply.
struct Pace {
  std::optional<double> thinking_ms, tpot_ms, gap_ms, tokens;
};

Pace pace_of(const Record& record);

// Learns how long one model at one target takes. docs/routing.md gives the method.
//
// "The wait" is to the first token, or to the whole reply for calls that do not stream, which
// have a forecaster of their own.
class Forecaster {
 public:
  static constexpr std::int64_t fewest_to_trust = 3;
  static constexpr std::size_t fewest_for_p95 = 19;

  void learn_wait(const Circumstances& circumstances, double ms);
  void learn_wait_over(const Circumstances& circumstances, double ms, Random& random);  // cut short
  void learn_pace(const Pace& pace);

  [[nodiscard]] std::int64_t seen() const { return seen_; }
  [[nodiscard]] double wait_ms(const Circumstances& circumstances, double share) const;
  [[nodiscard]] std::optional<double> p95_ms(const Circumstances& circumstances) const;

  struct Question {
    Circumstances circumstances;
    double waited_ms = 0;  // before it is sent
    std::optional<double> output_cap;
    bool lately = false;  // go by the slowest of the last few waits alone
  };
  [[nodiscard]] double chance(const Clause& clause, const Question& question) const;

 private:
  static constexpr std::size_t ratios_kept = 400, paces_kept = 100, bands = 14;

  static std::size_t band_of(const Circumstances& circumstances);
  [[nodiscard]] const Window& ratios_for(const Circumstances& circumstances) const;
  [[nodiscard]] double scale_ms(const Circumstances& circumstances) const;
  [[nodiscard]] double chance_of_wait(double limit_ms, const Question& question) const;

  WaitFit fit_;
  std::int64_t seen_ = 0;
  std::array<double, 5> latest_{1, 1, 1, 1, 1};  // waits over the fit
  double level_ = 1;                             // a change that the fit has yet to catch up with
  Window ratios_{ratios_kept};                   // waits over what was expected
  std::vector<Window> ratios_by_length_{bands, Window(ratios_kept)};
  Window thinking_ms_{paces_kept}, tpot_ms_{paces_kept}, gap_ms_{paces_kept}, tokens_{paces_kept};
};

}  // namespace tokenpace::routing
