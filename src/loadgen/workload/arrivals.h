#pragma once
// The arrival process of an open loop: Poisson, gamma or constant.

#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/random.h"

namespace tokenpace::loadgen {

// The gamma shape of the gaps between arrivals: 1 for "poisson", K for "gamma:K", and none for
// "constant". Throws Error.
std::optional<double> parse_arrivals(std::string_view text);

// When an open loop's requests are due, from its start. Over `ramp` the rate rises from nothing.
class Arrivals {
 public:
  Arrivals(double rate, std::optional<double> shape, Duration ramp, std::uint64_t seed)
      : rate_(rate), shape_(shape), ramp_s_(to_ms(ramp) / 1e3), random_(seed) {}

  Duration next();

 private:
  double rate_;
  std::optional<double> shape_;
  double ramp_s_;
  Random random_;
  double gaps_ = 0;  // so far, in units of the mean gap
};

}  // namespace tokenpace::loadgen
