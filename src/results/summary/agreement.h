#pragma once
// How often the answers that were checked agreed with their reference.
#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "stats/cusum.h"
#include "stats/percentile.h"

namespace tokenpace::results {

struct Agreement {
  std::string route, of;  // a target or a technique
  std::int64_t checks = 0, agreed = 0;
  std::optional<std::string> paused;  // why

  // Under which a gateway's run keeps why it last paused these answers.
  [[nodiscard]] std::string state_name() const { return "paused " + of + " on " + route; }

  void add(bool agrees) {
    ++checks;
    agreed += agrees ? 1 : 0;
  }
  [[nodiscard]] double share() const {
    return static_cast<double>(agreed) / static_cast<double>(checks);
  }
  [[nodiscard]] stats::Interval interval() const {
    return stats::share_interval(static_cast<double>(agreed), static_cast<double>(checks));
  }
};

// Finds when agreement has fallen under a floor, however long it was above it.
class FloorTest {
 public:
  // The checks since it fell, once that is shown.
  std::optional<stats::RiseTest::Sum> add(bool agrees, double floor, WallTime at) {
    constexpr double nats = 9;
    test_.add(!agrees, 1 - floor, at);
    return test_.strongest().nats > nats ? std::optional(test_.strongest()) : std::nullopt;
  }

 private:
  stats::RiseTest test_;
};

}  // namespace tokenpace::results
