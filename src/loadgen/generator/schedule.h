#pragma once
// When to send the next request of a run that was given a budget and no load. It reads no clock.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "base/clock.h"
#include "base/random.h"
#include "model/budget.h"

namespace tokenpace::loadgen {

struct ScheduleRule {
  Duration interval{};  // the least mean time between two requests
  // A request is late once it has been silent before its first token, silent after it, or open,
  // for this long.
  Duration longest_silence{}, longest_pause{}, longest_reply{};
  std::uint64_t seed = 0;
  std::size_t most_open = 64;
  bool from_budget = false;  // so a request that is late is a miss
};

// Its limits are the budget's, or else `timeout`.
ScheduleRule schedule_rule(const Budget& budget, Duration timeout, Duration interval,
                           std::uint64_t seed);

struct PendingRequest {
  Instant sent_at;
  std::optional<Instant> last_token_at;
};

// Requests go at random moments, one in each interval, and further apart than a reply usually
// takes. One that is being answered in time holds the next back, so that an engine with one slot
// never has a queue of our making. One that is late does not, so a stall is sampled like any other
// time.
class Schedule {
 public:
  explicit Schedule(const ScheduleRule& rule) : rule_(rule), random_(rule.seed) {}

  // Ask again at that time, and whenever a request ends. Instant::max() means only when one ends.
  [[nodiscard]] Instant next(std::span<const PendingRequest> open) const;
  // Also ask this often while any is open, since a first token can make a request late sooner.
  [[nodiscard]] Duration recheck_interval() const {
    return std::max<Duration>(rule_.longest_pause, 10ms);
  }
  void sent(Instant at);
  // Only of a success that was sent with nothing else open, so that it met no queue of ours.
  void answered(Duration took, Duration first_token = {});

 private:
  ScheduleRule rule_;
  Random random_;
  std::optional<Instant> last_sent_;
  Instant interval_start_;
  double place_ = 0, margin_ = 0;  // the next request's random draws
  std::deque<Duration> recent_, recent_first_tokens_;
  std::optional<Duration> usual_;
  bool usually_late_ = false;
};

}  // namespace tokenpace::loadgen
