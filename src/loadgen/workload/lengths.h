#pragma once
// The lengths of synthetic prompts and replies.

#include <cstdint>
#include <string_view>

#include "base/random.h"

namespace tokenpace::loadgen {

// A number of tokens, or a distribution of them. The bell shapes are cut at three sigmas.
struct Lengths {
  static constexpr std::int64_t most_tokens = 10'000'000;

  enum class Shape : std::uint8_t { fixed, uniform, normal, lognormal };
  Shape shape = Shape::fixed;
  double centre = 0, spread = 0;

  static Lengths exactly(std::int64_t tokens) { return {.centre = static_cast<double>(tokens)}; }

  [[nodiscard]] bool varies() const { return shape != Shape::fixed; }
  [[nodiscard]] std::int64_t median() const { return at(0); }
  [[nodiscard]] std::int64_t longest() const { return at(shape == Shape::uniform ? 1 : 3); }
  [[nodiscard]] double mean() const;
  std::int64_t draw(Random& random) const;

 private:
  [[nodiscard]] std::int64_t at(double spreads) const;
};

// "500", "200..2k", "normal:500:100" or "lognormal:500:0.8". Throws Error.
Lengths parse_lengths(std::string_view name, std::string_view text);

}  // namespace tokenpace::loadgen
