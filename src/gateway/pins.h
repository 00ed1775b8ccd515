#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/hash.h"

namespace tokenpace::gateway {

// Which target holds each stored response, for at least the last 100,000. Any thread may call it.
class Pins {
 public:
  // By the hashes of the response's id and of the target's name.
  void add(std::uint64_t id, std::uint64_t target) {
    const std::scoped_lock lock(mutex_);
    if (newer_.size() == generation) older_ = std::exchange(newer_, {});
    newer_[id] = target;
  }

  // The hash of the target's name; 0 for an id that it does not know.
  std::uint64_t find(std::string_view id) {
    const std::scoped_lock lock(mutex_);
    for (const Map* map : {&newer_, &older_}) {
      if (const auto found = map->find(hash_of(id)); found != map->end()) return found->second;
    }
    return 0;
  }

  // The older first.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> all() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::pair<std::uint64_t, std::uint64_t>> found(older_.begin(), older_.end());
    found.insert(found.end(), newer_.begin(), newer_.end());
    return found;
  }

 private:
  using Map = std::unordered_map<std::uint64_t, std::uint64_t>;
  static constexpr std::size_t generation = 100'000;

  std::mutex mutex_;
  Map newer_, older_;
};

}  // namespace tokenpace::gateway
