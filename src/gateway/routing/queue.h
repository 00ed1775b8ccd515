#pragma once

// The queue of requests that wait for a slot.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

// Ordered by priority class, then by the tenant that was served longest ago, then by deadline. A
// class that has been passed over nine times in a row goes first.
class Queue {
 public:
  static constexpr int most_passed_over = 9;

  void add(Ticket& ticket);
  void remove(Ticket& ticket);

  [[nodiscard]] bool empty() const { return lines_.empty(); }

  // Takes out the first that `can_go`; null where none can.
  Ticket* take_next(const std::function<bool(const Ticket&)>& can_go);
  // The one that should give up its place in a full route to `newcomer`: the last of a lower
  // class, or of a tenant that has more waiting.
  [[nodiscard]] Ticket* weaker_than(const Ticket& newcomer) const;
  [[nodiscard]] std::int64_t ahead_of(const Ticket& newcomer) const;
  [[nodiscard]] std::vector<Ticket*> overdue(Instant at) const;

 private:
  // Those in one line have the same targets to choose from.
  struct Key {
    Priority priority;
    std::uintptr_t route;
    std::uint64_t tenant;
    Mask choices;

    auto operator<=>(const Key&) const = default;
  };
  struct Line {
    std::map<std::pair<Instant, std::uint64_t>, Ticket*> tickets;
    std::uint64_t turn = 0;  // when it was last served, or began
  };

  static Key key_of(const Ticket& ticket);

  std::map<Key, Line> lines_;
  std::array<int, 3> passed_over_{};
  std::uint64_t clock_ = 0;
};

}  // namespace tokenpace::routing
