#pragma once

// Joins requests that share a trace, or continue a conversation, into a task, in fixed memory.

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "gateway/telemetry/request_event.h"

namespace tokenpace::telemetry {

// A task's id is that of its first request to end. A tenant never evicts the links of one that
// holds fewer.
class TaskLinks {
 public:
  static constexpr Duration longest_pause = 1h;

  explicit TaskLinks(std::size_t sets = 32'768) : sets_(sets) {}

  void link(const RequestEvent& event, Record& record);  // sets its task and step

 private:
  struct Link {
    std::uint64_t key = 0;
    std::int64_t task = 0, step = 0;
    WallTime at;
    std::int64_t* held = nullptr;  // its tenant's count of links
  };
  using Set = std::array<Link, 4>;

  [[nodiscard]] const Link* find(std::uint64_t key, WallTime at) const;
  void keep(std::uint64_t key, const Record& record, std::int64_t& held);

  std::vector<Set> sets_;
  std::unordered_map<TenantId, std::int64_t> held_;
};

}  // namespace tokenpace::telemetry
