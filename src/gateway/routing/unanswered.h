#pragma once

// Detects a hung target while its requests are still open, with no timer.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/clock.h"

namespace tokenpace::routing {

// When a stream's tokens came. Its own thread writes this with no lock, and any other may read it.
struct StreamActivity {
  static constexpr Instant excused = Instant::max();  // not begun, or paused for a known reason

  std::atomic<Instant> first_at{excused}, last_at{excused};

  void note(Instant at) {
    if (first_at.load(std::memory_order_relaxed) == excused)
      first_at.store(at, std::memory_order_relaxed);
    last_at.store(at, std::memory_order_relaxed);
  }
};

// Whether a client that gave up after this wait had reason to.
inline bool is_overdue(Duration waited, double slow_ms) {
  return to_ms(waited) > std::max(slow_ms, 100.0);
}

// Before anything is known of a target, a silence of this long is overdue.
constexpr Duration untried_patience = 5s;
// A silence is a hang once it is this many times a slow wait.
constexpr int hang_multiple = 4;
// Or this long, where the length of the work cannot be told beforehand.
constexpr Duration unforeseen_patience = 1min;

// The first few requests of each tenant that still wait for a target, and what their silence shows.
//
// Overdue requests may only be long ones, so they make the target a suspect and no more. The next
// request tests it, and the others go elsewhere meanwhile. Only a test can show a hang.
class Unanswered {
 public:
  static constexpr std::size_t most_requests = 96, most_of_a_tenant = 6;

  struct Request {
    std::uint64_t tenant = 0;
    Instant sent_at;
    Instant due_at;                          // when its answer was expected
    Instant slow_at;                         // when it is overdue
    Instant late_at;                         // when it stops adding to predictions
    const StreamActivity* stream = nullptr;  // if so, the times run from its last token
    bool thinks = false;                     // so that it is too slow to be a test
    bool varies = false;                     // in length, so that one slow test says little

    // Of a test: until when others keep away, and when its silence is a hang.
    Instant holds_until = Instant::min(), hung_at = Instant::max();
    std::uint64_t number = 0;

    // Sets `slow_at` and `late_at`, given a wait that few of its kind exceed.
    void expect_within(Instant from, double slow_ms) {
      const Duration slow = std::max<Duration>(from_ms(slow_ms), 125ms);
      slow_at = from + slow;
      late_at = from + (2 * slow);
    }
  };

  // Returns its number, or 0 where enough are watched already. `patience` gives a test's time
  // limit.
  std::uint64_t add(Request request, const auto& patience) {
    if (!request.thinks && wants_test(request.tenant, request.sent_at)) {
      make_test(request, patience());
    } else if (!has_room_for(request)) {
      return 0;
    }
    return requests_.emplace_back(request).number = ++added_;
  }
  void remove(std::uint64_t number);
  // An answer clears those sent before its request, and those overdue. A target may hang while
  // it finishes older work, so the rest stay.
  void answered(Instant sent_at, Instant at);

  // Removes and returns the requests that a failed test has shown to be hung.
  std::vector<Request> take_hung(Instant at);

  [[nodiscard]] bool suspects(std::uint64_t tenant, Instant at) const;
  [[nodiscard]] bool turns_away(std::uint64_t tenant, Instant at) const {
    return tested_ && is_testing(tenant, at) && suspects(tenant, at);
  }
  [[nodiscard]] bool expects_any(Instant at) const;
  [[nodiscard]] double overdue_ms(std::uint64_t tenant, Instant at) const;

 private:
  [[nodiscard]] bool concerns_all(Instant at) const;
  [[nodiscard]] bool is_testing(std::uint64_t tenant, Instant at) const;
  [[nodiscard]] bool wants_test(std::uint64_t tenant, Instant at) const {
    return requests_.size() > 1 && suspects(tenant, at) && !is_testing(tenant, at);
  }
  [[nodiscard]] bool has_room_for(const Request& request) const;
  void make_test(Request& request, Duration patience);

  std::vector<Request> requests_;
  std::uint64_t added_ = 0;
  bool tested_ = false;  // false only where none of them is a test
};

}  // namespace tokenpace::routing
