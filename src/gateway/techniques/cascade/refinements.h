#pragma once

// Holds the strong model's refinements until they are fetched or expire. Any thread may call it.

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/clock.h"

namespace tokenpace::gateway::cascade {

class Refinements {
 public:
  static constexpr Duration lifetime = 10min;
  static constexpr std::size_t most_pending = 1'000, most_bytes = std::size_t{64} << 20U;

  [[nodiscard]] bool has_room();
  void open(const std::string& id, std::string owner);
  void settle(const std::string& id, std::string json, Instant at);

  struct Found {
    bool known = false;
    std::optional<std::string> json;
  };
  // If it is pending, `then` gets the JSON later, under the lock, unless take_back() is called.
  Found find(const std::string& id, const std::string& owner, Instant at, const void* waiter,
             std::function<void(const std::string&)> then);
  void take_back(const std::string& id, const void* waiter);

 private:
  struct Entry {
    std::string owner;
    std::optional<std::string> json;
    std::map<const void*, std::function<void(const std::string&)>> waiters;
  };

  void trim(Instant at);

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::deque<std::pair<Instant, std::string>> settled_;
  std::size_t bytes_ = 0;
};

}  // namespace tokenpace::gateway::cascade
