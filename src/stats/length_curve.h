#pragma once
// Fits the wait for a first token to the prompt's length.

#include <optional>
#include <span>

namespace tokenpace::stats {

struct LengthPoint {
  double tokens = 0, cached = 0, ms = 0;
};

// A wait as a function of the prompt's length. Attention makes the second term grow.
struct LengthCurve {
  double fixed_ms = 0, ms_per_token = 0, ms_per_token_squared = 0;
  double slope_error = 0;  // the standard error of the straight line's ms_per_token
  double longest = 0;
  // Some engines pad a prompt to whole chunks of this many tokens, so the wait grows in steps.
  double chunk = 0;
  bool chunk_in_doubt = false;  // another size fits as well, and would give other figures

  [[nodiscard]] double growth_ms(double tokens, double cached = 0) const;
};

// Weighted for noise that grows with the wait, and without the stalls. It bends or steps only
// where the points show that. Nothing where they are too few, or too alike in length.
std::optional<LengthCurve> fit_length_curve(std::span<const LengthPoint> points);

}  // namespace tokenpace::stats
