#pragma once
// Recorded tasks, ready to be replayed. docs/reference/traffic.md gives the rules.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "loadgen/workload/trace_file.h"
#include "model/stage.h"

namespace tokenpace::loadgen {

struct RecordedCalls {
  RecordedPrompts prompts;
  std::unordered_map<std::int64_t, std::size_t> numbers;  // by the id of a record
};

struct TaskRow {
  WallTime started_at;
  std::string stages;  // as text, which takes a fraction of the memory
  double wait_ms = 0;
  bool whole = true;  // it ran to its end, and all of it was seen
  bool lone = false;  // a call that was part of no task
  std::string kind;
  Duration at{};                                // from the first row
  std::shared_ptr<const RecordedCalls> hashed;  // of its run; may be null
};

class TaskTrace {
 public:
  static constexpr std::int64_t block_tokens = RecordedPrompts::block_tokens;

  // Those that the user chose are not needed from the rows.
  struct Chosen {
    bool input = false, output = false;
  };
  // `window.most_rows` counts calls. `name` is for messages. Throws Error.
  TaskTrace(std::vector<TaskRow> rows, const TraceWindow& window, std::int64_t most_tasks,
            Chosen chosen, const std::string& name);

  [[nodiscard]] const std::vector<TaskRow>& rows() const { return rows_; }  // each has a call
  [[nodiscard]] const TraceTotals& totals() const { return totals_; }       // of their calls

  struct Replayed {
    std::vector<Stage> stages;  // each text call has its lengths
    bool guessed = false;       // a length that the task's time depends on
  };
  [[nodiscard]] Replayed stages_of(const TaskRow& row) const;
  // The lengths of one task's calls, and the blocks that share what each found in a cache.
  [[nodiscard]] std::vector<TraceRow> lengths_of(const TaskRow& task,
                                                 std::span<const Stage* const> calls,
                                                 std::uint64_t seed) const;

  struct Counts {
    std::int64_t tasks = 0;  // less the lone calls
    std::int64_t cut_short = 0, guessed_calls = 0, other_calls = 0;
    double pause_ms = 0;                // of all tasks, outside their text calls
    std::vector<double> without_calls;  // the times of tasks that were left out
  };
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Usual {
    std::optional<std::int64_t> input, output, shared;
  };
  void learn_lengths(const std::vector<TaskRow>& rows);
  void count(const TaskRow& row, const std::vector<Stage>& stages);

  Chosen chosen_;
  std::vector<TaskRow> rows_;
  std::map<std::string, Usual, std::less<>> usual_;  // by a call's name, and "" for all
  TraceTotals totals_;
  Counts counts_;
};

}  // namespace tokenpace::loadgen
