#pragma once

// A seeded random number generator.

#include <cstdint>

namespace tokenpace::inline base {

// SplitMix64: small, and the same on every platform, which <random>'s distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
    return z ^ (z >> 31U);
  }

  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }  // [0, 1)
  bool chance(double probability) { return uniform() < probability; }
  double normal();
  double gamma(double shape);  // with a mean of `shape`

 private:
  std::uint64_t state_;
};

// A seed from the operating system.
std::uint64_t fresh_seed();

}  // namespace tokenpace::inline base
