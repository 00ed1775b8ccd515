#pragma once
// The conditions in RUN:KEY=VALUE, which choose the requests of one side.
#include <span>
#include <string>
#include <vector>

#include "commands/common/stored_runs.h"
#include "results/query/filter.h"

namespace tokenpace::compare {

struct SideName {
  std::string run, where;  // `run` may end in a :TARGET, and then `where` is empty
};
SideName side_named(const std::string& name);

class SideFilter {
 public:
  SideFilter(const std::string& where, std::span<const StoredRun> runs);  // Throws Error.

  [[nodiscard]] const std::string& text() const { return text_; }
  // With the fields that it reads.
  [[nodiscard]] store::Scan scan_of(std::vector<std::string_view> fields) const;
  [[nodiscard]] bool accepts(const results::Origin& origin, const Record& record) const;
  // Is it an unfinished task that nothing rules out?
  [[nodiscard]] bool may_accept(const results::Origin& origin, const Record& record) const;

 private:
  std::string text_;
  std::vector<results::Filter> filters_;
};

}  // namespace tokenpace::compare
