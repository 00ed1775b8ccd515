#pragma once

// Records which key owns each resource, such as a stored response or a file, and which upstream
// holds it.

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "store/resource_file.h"

namespace tokenpace::gateway {

using store::Resource;

struct ResourceChanges {
  std::vector<Resource> added, removed;
};

struct Ownership {
  enum class Kind : std::uint8_t {
    unknown,
    unowned,
    own,
    replaced,  // it was this key's, until its target gave the same id to another key
    foreign,
  };
  Kind kind = Kind::unknown;
  std::uint64_t target = 0;  // of this key's entry if it has one, or else of the newest
};

// When it is full, the key with the most entries loses its oldest. Any thread may call it.
class ResourceTable {
 public:
  static constexpr std::size_t default_capacity = 500'000;

  explicit ResourceTable(std::size_t capacity = default_capacity) : capacity_(capacity) {}

  ResourceChanges add(std::span<const Resource> resources);  // the oldest first
  [[nodiscard]] Ownership find(std::uint64_t id, std::uint64_t owner) const;
  [[nodiscard]] std::vector<Resource> all() const;

 private:
  struct Entry {
    std::uint64_t owner, target;
    std::int64_t created_us;
    bool lasting;

    [[nodiscard]] Resource with(std::uint64_t id) const {
      return {id, owner, target, created_us, lasting};
    }
  };
  using Entries = std::unordered_multimap<std::uint64_t, Entry>;

  Entries::iterator entry_of(std::uint64_t id, std::uint64_t owner);
  Resource evict();

  std::size_t capacity_;
  mutable std::mutex mutex_;
  Entries entries_;
  // Ids in the order they came, by owner and by whether they are lasting.
  std::map<std::pair<std::uint64_t, bool>, std::deque<std::uint64_t>> arrivals_;
};

}  // namespace tokenpace::gateway
