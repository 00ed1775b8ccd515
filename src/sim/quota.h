#pragma once
// The simulator's rate limits: so many requests and tokens in each window. It reads no clock.

#include <cstdint>

#include "base/clock.h"
#include "base/headers.h"
#include "model/api.h"
#include "sim/settings.h"

namespace tokenpace::sim {

class Quota {
 public:
  explicit Quota(const Settings& settings) : settings_(settings) {}

  // Adds what is left to `headers`, as that API's provider would. False where the request is over.
  bool admit(std::int64_t tokens, Api api, Instant at, Headers& headers);

 private:
  const Settings& settings_;
  Instant window_end_;
  std::int64_t requests_ = 0, tokens_ = 0;
};

}  // namespace tokenpace::sim
