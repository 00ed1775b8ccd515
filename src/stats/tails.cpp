#include "stats/tails.h"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>

namespace tokenpace::stats {
namespace {

using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

}  // namespace

double chance_of_at_most(double events, double trials, double rate) {
  if (events >= trials) return 1;
  return boost::math::ibetac(events + 1, trials - events, rate, InDouble{});
}

double chance_of_at_least(double events, double trials, double rate) {
  if (events <= 0) return 1;
  return boost::math::ibeta(events, trials - events + 1, rate, InDouble{});
}

double chi_squared_tail(double value, double degrees) {
  return boost::math::gamma_q(degrees / 2, value / 2, InDouble{});
}

double student_t(double risk, double degrees) {
  const double share = boost::math::ibeta_inv(degrees / 2, 0.5, 2 * risk, InDouble{});
  return std::sqrt(degrees * (1 - share) / share);
}

double risk_with_estimated_spread(double risk, double degrees) {
  return std::erfc(student_t(risk, degrees) / std::numbers::sqrt2) / 2;
}

}  // namespace tokenpace::stats
