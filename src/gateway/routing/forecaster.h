#pragma once

// Learns how long one model at one target takes. docs/design/routing.md gives the method.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/random.h"
#include "gateway/routing/wait_fit.h"
#include "gateway/routing/window.h"
#include "model/budget.h"
#include "model/record.h"

namespace tokenpace::routing {

// What followed the first token of a reply.
struct Pace {
  std::optional<double> thinking_ms, tpot_ms, gap_ms, tokens;
  std::optional<double> output_tokens;  // reasoning included
  bool reasoned = false;
  bool counted_reasoning = false;  // its usage says that it did
};

Pace pace_of(const Record& record);

// "The wait" is to the first token, or to the whole reply for calls that do not stream, which
// have a forecaster of their own.
class Forecaster {
 public:
  static constexpr std::int64_t fewest_to_trust = 3;
  static constexpr std::size_t fewest_for_p95 = 19;

  void learn_wait(const WaitFeatures& features, double ms);
  void learn_wait_over(const WaitFeatures& features, double ms, Random& random);  // cut short
  void learn_pace(const Pace& pace);
  void learn_whole(const Pace& pace, double ms);  // of a call that does not stream

  [[nodiscard]] std::int64_t seen() const { return seen_; }
  // Has it lately answered promptly, with that many others in flight?
  [[nodiscard]] bool has_room_at(double in_flight) const { return in_flight <= prompt_in_flight_; }
  // Without the others, and without a slowdown that was only seen with more of them.
  [[nodiscard]] double idle_wait_ms(WaitFeatures features) const;
  [[nodiscard]] double wait_ms(const WaitFeatures& features, double share) const;
  [[nodiscard]] std::optional<double> p95_ms(const WaitFeatures& features) const;
  // The mean of the waits that were longer than `ms`. Nothing where none was.
  [[nodiscard]] std::optional<double> wait_beyond(const WaitFeatures& features, double ms) const;

  // For a token that is not cached, and for one that is.
  [[nodiscard]] std::pair<double, double> ms_per_token() const {
    return {fit_.ms_per_token() * level_, fit_.ms_per_cached_token() * level_};
  }
  // How many tokens a reply may have, for that share of replies to end in time.
  [[nodiscard]] std::optional<double> tokens_within(double ms, double share,
                                                    const WaitFeatures& features) const;
  [[nodiscard]] double usual_tokens(double share) const { return output_tokens_.quantile(share); }
  [[nodiscard]] double long_gap_ms() const { return gap_ms_.quantile(0.95); }
  [[nodiscard]] bool reasons() const { return since_reasoning_ < paces_kept; }
  // Whether recent usage has counted reasoning, which may all come before the first token.
  [[nodiscard]] bool thinks_unseen() const { return since_counted_reasoning_ < paces_kept; }
  [[nodiscard]] std::optional<double> slow_ms_per_output_token() const;

  struct Question {
    WaitFeatures features;
    double waited_ms = 0;  // before it is sent
    std::optional<double> output_cap;
    bool lately = false;  // go by the slowest of the last few waits alone
  };
  [[nodiscard]] double chance(const Clause& clause, const Question& question) const;

 private:
  void learn_room(WaitFeatures features, double ms);
  static constexpr std::size_t ratios_kept = 400, paces_kept = 100, bands = 14;

  void learn_output(const Pace& pace);
  static std::size_t band_of(const WaitFeatures& features);
  [[nodiscard]] const Window& ratios_for(const WaitFeatures& features) const;
  [[nodiscard]] double scale_ms(const WaitFeatures& features) const;
  [[nodiscard]] double chance_of_wait(double limit_ms, const Question& question) const;

  WaitFit fit_;
  std::int64_t seen_ = 0;
  double prompt_in_flight_ = 0;
  int prompt_beyond_ = 0;    // answers in a row that were prompt with more than that
  double least_beyond_ = 0;  // in flight, among those
  std::array<double, 5> latest_{1, 1, 1, 1, 1};  // ratios of wait to fit
  std::array<double, 5> latest_in_flight_{};
  double level_ = 1;            // a change that the fit has yet to catch up with
  Window ratios_{ratios_kept};  // ratios of wait to forecast
  std::vector<Window> ratios_by_length_{bands, Window(ratios_kept)};
  Window thinking_ms_{paces_kept}, tpot_ms_{paces_kept}, gap_ms_{paces_kept}, tokens_{paces_kept};
  Window output_tokens_{paces_kept}, whole_ms_per_token_{paces_kept};
  std::size_t since_reasoning_ = paces_kept, since_counted_reasoning_ = paces_kept;
};

}  // namespace tokenpace::routing
