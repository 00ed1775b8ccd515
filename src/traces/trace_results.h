#pragma once
// The results of a run of traces: one for each kind of task, and one for each model.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"
#include "traces/trace_records.h"

namespace tokenpace::traces {

constexpr std::string_view unknown_kind = "(unfinished)", other_targets = "(others)";

class TraceResults {
 public:
  static constexpr std::size_t most_for_a_tenant = 200;  // of tasks, and as many of calls

  TraceResults(std::optional<std::string> budget, std::function<std::int64_t()> next_index);

  // Each gives the record's result. A task whose root has not come is taken to be of the kind that
  // last had its stages, since it may be one of that kind's slowest.
  std::int64_t place(TracedTask& task, std::span<const Span> spans,
                     const std::optional<std::string>& tenant);
  std::int64_t place(TracedCall& call, const std::optional<std::string>& tenant);

  std::vector<ResultInfo> take_changed();
  [[nodiscard]] const ResultInfo& info(std::int64_t index) const { return results_.at(index).info; }

 private:
  struct Result {
    ResultInfo info;
    std::optional<std::uint64_t> threshold;
  };
  struct Tenant {
    std::map<std::pair<std::string, std::string>, std::int64_t> indexes;  // by target and API
    std::map<std::string, std::string, std::less<>> kinds;                // by the name of a stage
    std::size_t of_tasks = 0, of_calls = 0;
  };

  Result& result_for(Record& record, Tenant& tenant);
  void note(Result& result, std::string_view code, std::string_view message);
  void note_sampling(Result& result, const Span& span);

  std::optional<std::string> budget_;
  std::function<std::int64_t()> next_index_;
  std::map<std::optional<std::string>, Tenant> tenants_;
  std::map<std::int64_t, Result> results_;
  std::set<std::int64_t> changed_;
};

}  // namespace tokenpace::traces
