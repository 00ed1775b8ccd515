#pragma once
// Tests whether the true miss rate is below or above the allowed one.

#include <cstdint>
#include <optional>

namespace tokenpace::stats {

enum class Looks : std::uint8_t {
  once,      // the sample size did not depend on the data: exact binomial tests
  repeated,  // the data may have ended the run: tests that hold at every sample size at once
};

struct Evidence {
  double trials = 0;
  double misses = 0;
};

struct RateTest {
  double allowed = 0.05;
  double risk = 0.05;  // of concluding what is not so
  Looks looks = Looks::once;
};

bool shows_rate_below(const Evidence& evidence, const RateTest& test);
bool shows_rate_above(const Evidence& evidence, const RateTest& test);

// The trials after which misses at `rate` would show on which side of the allowed rate they lie.
// Nothing where that is more than ten million.
std::optional<std::int64_t> trials_needed(double rate, const RateTest& test);

}  // namespace tokenpace::stats
