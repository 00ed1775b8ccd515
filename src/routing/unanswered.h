#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "routing/circuit_breaker.h"

// How a hang is noticed while its requests are still open, with no timer.
namespace tokenpace::routing {

// The first few requests of each tenant that a target has been sent since it last answered any.
class Unanswered {
 public:
  static constexpr std::size_t most_requests = 48;

  struct Request {
    std::uint64_t tenant = 0;
    Instant sent_at;
    Instant due_at;   // when its answer was expected
    Instant late_at;  // when the silence counts against the target
    std::uint64_t number = 0;
  };

  // Returns its number, or 0 where enough are watched already.
  std::uint64_t add(Request request) {
    if (requests_.size() == most_requests ||
        std::ranges::count(requests_, request.tenant, &Request::tenant) ==
            CircuitBreaker::failures_to_open)
      return 0;
    return requests_.emplace_back(request).number = ++added_;
  }
  void remove(std::uint64_t number) {
    std::erase_if(requests_, [&](const Request& each) { return each.number == number; });
  }
  void clear() { requests_.clear(); }

  void take_late(Instant at, const auto& visit) {
    std::erase_if(requests_, [&](const Request& each) {
      if (at >= each.late_at) visit(each);
      return at >= each.late_at;
    });
  }

  [[nodiscard]] bool empty() const { return requests_.empty(); }
  [[nodiscard]] double overdue_ms(std::uint64_t tenant, Instant at) const {
    double ms = 0;
    for (const Request& each : requests_) {
      if (each.tenant == tenant) ms = std::max(ms, to_ms(at - each.due_at));
    }
    return ms;
  }

 private:
  std::vector<Request> requests_;
  std::uint64_t added_ = 0;
};

}  // namespace tokenpace::routing
