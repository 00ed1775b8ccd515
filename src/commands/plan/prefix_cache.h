#pragma once
// A server's cache of prefixes, which evicts the least recently used.
#include <list>
#include <span>
#include <unordered_map>

#include "gateway/routing/prefix_index.h"

namespace tokenpace::plan {

class PrefixCache {
 public:
  explicit PrefixCache(double tokens) : room_(tokens) {}

  // Returns how many of the prompt's tokens it held, and then holds them all.
  double use(std::span<const routing::PrefixMark> marks) {
    double held = 0;
    for (std::size_t i = marks.size(); i-- > 0;) {
      const auto [place, added] = places_.try_emplace(marks[i].hash);
      if (added) {
        const double tokens = marks[i].tokens - (i > 0 ? marks[i - 1].tokens : 0);
        place->second = by_use_.insert(by_use_.end(), {marks[i].hash, tokens});
        room_ -= tokens;
      } else {
        held = std::max(held, marks[i].tokens);
        by_use_.splice(by_use_.end(), by_use_, place->second);
      }
    }
    for (; room_ < 0 && !by_use_.empty(); by_use_.pop_front()) {
      room_ += by_use_.front().tokens;
      places_.erase(by_use_.front().hash);
    }
    return held;
  }

 private:
  double room_;
  std::list<routing::PrefixMark> by_use_;  // each with only the tokens since the mark before it
  std::unordered_map<std::uint64_t, std::list<routing::PrefixMark>::iterator> places_;
};

}  // namespace tokenpace::plan
