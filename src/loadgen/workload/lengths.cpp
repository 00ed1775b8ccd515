#include "loadgen/workload/lengths.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::loadgen {

std::int64_t Lengths::at(double spreads) const {
  const double tokens =
      shape == Shape::lognormal ? centre * std::exp(spread * spreads) : centre + (spread * spreads);
  return std::llround(std::clamp<double>(tokens, 1, most_tokens));
}

double Lengths::mean() const {
  return shape == Shape::lognormal ? centre * std::exp(spread * spread / 2) : centre;
}

std::int64_t Lengths::draw(Random& random) const {
  if (shape == Shape::fixed) return median();
  if (shape == Shape::uniform) {
    return std::llround(centre - spread + std::floor(random.uniform() * ((2 * spread) + 1)));
  }
  double sigmas = random.normal();
  while (std::abs(sigmas) > 3) sigmas = random.normal();
  return at(sigmas);
}

Lengths parse_lengths(std::string_view name, std::string_view text) {
  const auto count = [&](std::string_view part) {
    return static_cast<double>(parse_count(name, part, 1, Lengths::most_tokens));
  };
  const auto malformed = [&] {
    return Error(
        fmt::format("{} \"{}\" is not a length.", name, text),
        "Write one like 500, a range like 200..2k, normal:MEAN:SD or lognormal:MEDIAN:SIGMA.");
  };
  const auto range = [&](std::string_view low, std::string_view high) {
    if (count(low) > count(high)) throw malformed();
    return Lengths{.shape = Lengths::Shape::uniform,
                   .centre = (count(low) + count(high)) / 2,
                   .spread = (count(high) - count(low)) / 2};
  };
  const auto parts = split(text, ':');
  if (parts.size() == 1) {
    for (const std::string_view dash : {"..", "-"}) {
      const std::size_t at = text.find(dash, 1);
      if (at != std::string_view::npos)
        return range(text.substr(0, at), text.substr(at + dash.size()));
    }
    return {.centre = count(text)};
  }
  const std::string shape = lower(parts[0]);
  if (parts.size() != 3) throw malformed();
  if (shape == "uniform") return range(parts[1], parts[2]);
  if (shape == "normal") return {Lengths::Shape::normal, count(parts[1]), count(parts[2])};
  if (shape != "lognormal") throw malformed();
  return {Lengths::Shape::lognormal, count(parts[1]),
          parse_number(fmt::format("the sigma of {}", name), parts[2], 3)};
}

}  // namespace tokenpace::loadgen
