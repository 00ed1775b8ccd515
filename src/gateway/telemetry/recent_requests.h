#pragma once

// Selects the stored requests that the status page is made from.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

namespace tokenpace::telemetry {

// Keeps the ids of the latest requests in each group, which is one row of the page. Groups share
// the capacity evenly, so a busy one cannot push out a quiet one.
class RecentRequests {
 public:
  static constexpr std::size_t default_capacity = 50'000;

  struct Selection {
    std::map<std::int64_t, std::vector<std::int64_t>> ids;  // by result, each in order
    std::int64_t complete_from = 0;  // no request with this id or a later one is missing
    std::int64_t missing = 0;
    std::size_t groups_left_out = 0;
  };

  explicit RecentRequests(std::size_t capacity = default_capacity) : capacity_(capacity) {}

  // Returns its number. Where not all groups can be selected, the lowest ranks are.
  std::size_t add_group(std::size_t rank);
  void add(std::size_t group, std::int64_t result, std::int64_t id);  // in order of id
  [[nodiscard]] Selection select(std::size_t most_groups, std::size_t most_requests) const;

 private:
  struct Group {
    std::size_t rank = 0;
    std::deque<std::int64_t> requests;  // id and result packed together, to save memory
    std::int64_t complete_from = 0;
  };

  [[nodiscard]] std::size_t share(std::size_t total) const;

  std::size_t capacity_;
  std::vector<Group> groups_;
  std::size_t held_ = 0;
  std::int64_t added_ = 0;
};

}  // namespace tokenpace::telemetry
