#pragma once

// An online linear regression of a request's wait on its length and its target's load.

#include <array>
#include <cstdint>

namespace tokenpace::routing {

// What a request's wait may depend on.
struct WaitFeatures {
  double tokens = 0;             // less those that the target should have cached
  double prefilling_tokens = 0;  // of the requests there that have had no token yet
  double in_flight = 0;
  double cold = 0;        // 1 after a long silence
  double output_cap = 0;  // for a call that does not stream

  double cached_tokens = 0;

  static constexpr std::size_t count = 6;
  [[nodiscard]] std::array<double, count> all() const {
    return {tokens, prefilling_tokens, in_flight, cold, output_cap, cached_tokens};
  }
};

// Non-negative least squares on relative errors, with forgetting. No one wait counts as more than
// 100% wrong, so stalls do not bend the fit.
class WaitFit {
 public:
  void add(const WaitFeatures& features, double ms);
  [[nodiscard]] double at(const WaitFeatures& features) const;  // 0 before any
  [[nodiscard]] double ms_per_token() const { return slopes_.front(); }
  [[nodiscard]] double ms_per_cached_token() const { return slopes_.back(); }

 private:
  using Row = std::array<double, WaitFeatures::count>;

  void solve();

  // Weighted sums.
  double weight_ = 0, y_ = 0;
  Row x_{}, xy_{};
  std::array<Row, WaitFeatures::count> xx_{};

  std::int64_t seen_ = 0;
  double constant_ = 0, least_ = 0;
  Row slopes_{};
};

}  // namespace tokenpace::routing
