#pragma once
// Regroups stored records into the results of a report. docs/reference/report.md gives the rules.
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "results/query/filter.h"
#include "results/summary/summary.h"
#include "results/summary/task_log.h"

namespace tokenpace::results {

// Give it each result with begin(), and then that result's records in send order.
class Slicer {
 public:
  static constexpr std::size_t most_slices = 1'000;

  // For a caller that wants more of the tasks than their summaries. Each group has a number.
  struct Listener {
    std::function<void(std::int64_t group, const Record&)> on_task;
    std::function<void()> on_unplaced;  // an unfinished task that --where cannot yet test
    std::function<void(std::int64_t group, const ResultInfo&, const Observations&)> on_result;
  };

  // `budget` replaces the results' own. Throws Error.
  Slicer(RunSummary::Selection selection, std::optional<std::string> budget,
         std::function<Duration(WallTime)> utc_offset = {},
         std::shared_ptr<TaskKinds> kinds = std::make_shared<TaskKinds>());

  void listen(Listener listener);  // before fields(), and with all of its functions
  [[nodiscard]] bool wants_tasks() const { return wants_tasks_; }  // from add_tasks()

  [[nodiscard]] std::vector<std::string_view> fields() const;  // of a record, that add() reads
  bool begin(const Origin& origin);                            // false where none of it is wanted
  void add(const Record& record);                              // Throws Error.
  // After the last record of a gateway's run, if wants_tasks(). A task is wanted if
  // any of its calls was, and goes beside the group of the first of those.
  void add_tasks(const Run& run, ResultInfo info, const TaskLog& tasks);
  RunSummary finish() &&;

  // Quartiles take a pass of their own first, with survey() in place of add().
  [[nodiscard]] std::vector<std::string_view> survey_fields() const;  // none where there is no need
  void survey(const Record& record);
  void end_survey();

 private:
  using Key = std::vector<Value>;
  struct Group {
    std::int64_t number = 0;
    Observations observations;
    std::vector<Origin> origins;
    std::int64_t origin_requests = 0;  // in all of the first of them
  };
  enum class Choice : std::uint8_t { wanted, unwanted, unknown, subrequest };

  [[nodiscard]] Choice choose(const Record& record) const;
  Group& group_at(const Key& key);
  Group& group_for(const Record& record);
  void append(Group& group, const Record& record, Place place);
  void end_origin();
  [[nodiscard]] ResultInfo info_of(const Key& key, const Group& group, bool judged) const;
  [[nodiscard]] bool holds_failures_apart(const ResultSummary& result) const;
  void withhold_optimistic_passes(std::vector<ResultSummary>& results) const;
  void warn(const std::vector<ResultSummary>& results);

  RunSummary::Selection selection_;
  std::optional<std::string> budget_;
  bool wants_tasks_ = false;
  std::optional<Listener> listener_;
  Vocabulary vocabulary_;
  std::vector<Dimension> by_;
  std::vector<Filter> filters_;
  Duration period_{};  // the shortest clock period that requests are grouped by

  std::map<Key, Group> groups_;
  // For each task of the present run, the id and the group of its first wanted call.
  std::unordered_map<std::int64_t, std::pair<std::int64_t, const Key*>> first_calls_;
  std::deque<ResultInfo> task_results_;
  std::int64_t failures_left_out_ = 0, unfinished_left_out_ = 0, subrequests_left_out_ = 0;

  Origin origin_;
  bool stray_subrequest_ = false;  // its requests would be pooled with clients'
  Key key_;
  SendOrder order_;
  std::int64_t origins_ = 0, origin_requests_ = 0;
  std::pair<std::int64_t, std::int64_t> stretch_;  // the round and the period of the last record
  std::int64_t stretches_ = 0;
};

}  // namespace tokenpace::results
