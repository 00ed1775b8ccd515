#pragma once

// The prompt prefixes that are worth keeping in a target's cache, and what keeping them warm has
// cost. Any thread may call it.

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "net/http_parser.h"

namespace tokenpace::gateway::keep_warm {

class WarmList {
 public:
  // By then the refreshes have cost what writing the prefix anew would.
  static constexpr int most_refreshes = 12;
  static constexpr std::size_t most_counted = 1'024;

  struct Ping {
    net::HttpHead head;
    std::string body, target;
    std::uint64_t tenant = 0;
  };

  // `make` is called only if the prefix gets a place in the list.
  void note(std::uint64_t prefix, double tokens, std::size_t places, Instant at,
            const std::function<Ping()>& make);
  std::vector<Ping> take_due(Duration every, Instant at);

  // `most` limits the spend within any 24 hours.
  bool spend(double usd, double most, Instant at);
  void refund(double usd, Instant spent_at);

 private:
  struct Prefix {
    Ping ping;
    double worth = 0;  // the tokens of all its uses
    Instant touched_at;
    int refreshes = 0;
  };
  struct Hour {
    std::int64_t number = 0;
    double usd = 0;
  };

  Hour& hour_of(Instant at);

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Prefix> kept_;
  std::unordered_map<std::uint64_t, double> counted_;  // the worth of the others
  std::array<Hour, 25> hours_{};
};

}  // namespace tokenpace::gateway::keep_warm
