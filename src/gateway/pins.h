#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "core/hash.h"

namespace tokenpace::gateway {

// Which target holds each stored response, for at least the last 100,000. Any thread may call it.
class Pins {
 public:
  void add(std::string_view id, std::string_view target) {
    const std::scoped_lock lock(mutex_);
    if (newer_.size() == generation) older_ = std::exchange(newer_, {});
    newer_[hash_of(id)] = hash_of(target);
  }

  // The hash of the target's name; 0 for an id that it does not know.
  std::uint64_t find(std::string_view id) {
    const std::scoped_lock lock(mutex_);
    for (const Map* map : {&newer_, &older_}) {
      if (const auto found = map->find(hash_of(id)); found != map->end()) return found->second;
    }
    return 0;
  }

 private:
  using Map = std::unordered_map<std::uint64_t, std::uint64_t>;
  static constexpr std::size_t generation = 100'000;

  std::mutex mutex_;
  Map newer_, older_;
};

}  // namespace tokenpace::gateway
