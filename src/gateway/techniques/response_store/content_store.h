#pragma once

// Keeps tenants' texts by id, within a size and a lifetime. Any thread may call it.

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/clock.h"

namespace tokenpace::gateway::response_store {

// When it is full, the owner with the most in it loses what it has not used for longest.
class ContentStore {
 public:
  using Text = std::shared_ptr<const std::string>;

  ContentStore(std::size_t most_bytes, Duration lifetime)
      : most_bytes_(most_bytes), lifetime_(lifetime) {}

  [[nodiscard]] std::size_t largest_text() const { return most_bytes_ / 4; }
  void put(const std::string& owner, const std::string& id, std::string text, Instant at);
  Text find(const std::string& owner, const std::string& id, Instant at);  // renews it; may be null

 private:
  struct Entry {
    std::string id;
    Text text;
    Instant used_at;

    [[nodiscard]] std::size_t bytes() const;
  };
  struct Owner {
    std::list<Entry> entries;  // the least recently used first
    std::unordered_map<std::string_view, std::list<Entry>::iterator> by_id;
    std::size_t bytes = 0;
  };

  void drop_oldest(Owner& owner);
  void drop_expired(Instant at);

  const std::size_t most_bytes_;
  const Duration lifetime_;
  std::mutex mutex_;
  std::map<std::string, Owner> owners_;
  std::size_t bytes_ = 0;
  Instant swept_at_;
};

}  // namespace tokenpace::gateway::response_store
