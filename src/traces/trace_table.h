#pragma once
// Gathers spans into traces as they come, in any order and in bounded memory, and says how the
// records of a run change. It does no I/O.

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/run.h"
#include "traces/recorded_calls.h"
#include "traces/trace_records.h"
#include "traces/trace_results.h"

namespace tokenpace::traces {

// A task is stored as soon as any of it has come, so that a crash loses next to nothing, and is
// replaced as more comes. Until its root has come, it is unfinished.
class TraceTable {
 public:
  static constexpr std::size_t most_spans_in_a_trace = 5'000;

  struct Settings {
    std::size_t most_spans = 300'000;     // that are held; those of finished traces go first
    std::size_t most_bytes = SIZE_MAX;    // that they take, for make_room()
    std::size_t most_records = SIZE_MAX;  // past which a take of changes adds no further trace's
    Duration keep_finished = 10min, keep_unfinished = 1h;  // after a trace's last span
    Duration settle_after = 6s;                            // an SDK sends its next batch after 5 s
    Duration give_up_after = 1min;  // on an unfinished trace, where there is no room for new ones
    std::optional<std::string> budget;
    std::function<std::int64_t()> next_id, next_result;  // absent to count from 0
    // As RecordedCalls::join(). A call that has a record already gets no second one.
    std::function<RecordedSpans(std::span<TracedTask>, std::span<const Span>,
                                const std::optional<std::string>& tenant, HeldCalls&)>
        join;
    Duration join_again_after = 2s;  // since a call may end at a gateway after its span has come
  };
  explicit TraceTable(Settings settings);

  // Makes room, if it can, by forgetting the oldest traces that are stored.
  [[nodiscard]] bool has_room_for(std::size_t spans, Instant at);
  // The same, by their bytes too. A tenant that holds more than this one gives up its oldest.
  [[nodiscard]] bool make_room(std::span<const Span> spans,
                               const std::optional<std::string>& tenant, Instant at);

  struct Refused {
    std::int64_t late = 0;      // their trace was finished, and has been forgotten
    std::int64_t too_many = 0;  // for one trace
  };
  // A span that it already has is skipped. One tenant's spans never join another's.
  Refused add(std::vector<Span> spans, const std::optional<std::string>& tenant, Instant at);

  struct Changes {
    std::vector<ResultInfo> results;  // that are new or have changed
    std::vector<Record> records;      // to be stored in this order; see Record::withdrawn
    std::vector<Record> settled;      // for metrics and alerts: each once, when no more is likely
    bool more = false;                // some were left for the next take
  };
  // With `Instant::max()`, everything is settled and forgotten.
  Changes take_changes(Instant at, bool with_settled = true);

  [[nodiscard]] std::size_t held_spans() const { return held_; }
  [[nodiscard]] std::size_t unfinished() const { return unfinished_.size(); }
  [[nodiscard]] std::size_t unfinished_of(const std::optional<std::string>& tenant) const;
  [[nodiscard]] const TraceResults& results() const { return results_; }

 private:
  struct Stored {
    std::int64_t id = 0, result = -1;  // -1 while it has an id but no row
    std::uint64_t digest = 0;
    bool settled = false, current = false;
  };
  struct Share {
    std::size_t bytes = 0, unfinished = 0;
  };
  struct Trace {
    std::uint64_t key = 0;
    std::optional<std::string> tenant;
    Share* share = nullptr;  // its tenant's
    std::size_t bytes = 0;
    std::vector<Span> spans;  // by id
    std::map<std::pair<bool, std::uint64_t>, Stored>
        stored;  // by whether it is a call, and its span
    HeldCalls recorded;
    Instant heard_at;
    bool finished = false, changed = false, settled = false, joins_again = false;
  };
  using Traces = std::list<Trace>;  // the longest silent first
  // What is left of a trace that was forgotten.
  struct Forgotten {
    std::uint64_t key = 0;
    std::int64_t id = 0, result = -1;  // of its unfinished task; -1 where it had finished
  };

  Traces& list_of(const Trace& trace);
  Trace* open(const TraceId& id, const std::optional<std::string>& tenant, Instant at);
  void hold(Trace& trace, std::size_t bytes);
  void forget(Traces& list);
  void settle_and_forget(Traces& list);
  bool forget_one(Instant at);
  bool forget_one_of_the_largest(const Share& asking);
  void mark_changed(Trace& trace);
  RecordedSpans join(Trace& trace, std::span<TracedTask> tasks);
  Stored& stored_as(Trace& trace, bool is_call, std::uint64_t span);
  void write_task(Trace& trace, TracedTask& task, const RecordedSpans& recorded, Changes& changes,
                  bool settle);
  void write(Trace& trace, Changes& changes, bool settle);
  void put(Trace& trace, Stored& stored, Record& record, Changes& changes, bool settle);
  std::int64_t new_id();

  Settings settings_;
  TraceResults results_;
  Traces unfinished_, unsettled_, settled_;
  std::unordered_map<std::uint64_t, Traces::iterator> by_key_;
  std::vector<std::uint64_t> changed_;
  std::deque<std::pair<Instant, std::uint64_t>> to_join_again_;  // by when each was heard of
  std::vector<Forgotten> forgotten_;
  std::vector<Record> settled_early_;  // those of traces that were forgotten to make room
  std::uint64_t seed_;
  std::map<std::optional<std::string>, Share> shares_;
  std::size_t held_ = 0, bytes_ = 0;
  std::int64_t ids_ = 0;
};

}  // namespace tokenpace::traces
