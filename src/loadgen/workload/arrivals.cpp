#include "loadgen/workload/arrivals.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/units.h"

namespace tokenpace::loadgen {

std::optional<double> parse_arrivals(std::string_view text) {
  constexpr std::string_view gamma = "gamma:";
  if (text == "constant") return std::nullopt;
  if (text == "poisson") return 1;
  const auto shape =
      text.starts_with(gamma) ? parse_decimal(text.substr(gamma.size())) : std::nullopt;
  if (shape >= 0.01 && shape <= 1'000) return shape;
  throw Error(fmt::format("--arrivals cannot be \"{}\".", text),
              "Write poisson, constant, or gamma:K with K from 0.01 to 1000. Below 1 is burstier "
              "than poisson.");
}

Duration Arrivals::next() {
  const double steady_s = gaps_ / rate_;
  gaps_ += shape_ ? random_.gamma(*shape_) / *shape_ : 1;
  const double seconds =
      steady_s < ramp_s_ / 2 ? std::sqrt(2 * steady_s * ramp_s_) : steady_s + (ramp_s_ / 2);
  return from_ms(std::min(seconds, 1e9) * 1e3);
}

}  // namespace tokenpace::loadgen
