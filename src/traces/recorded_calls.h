#pragma once
// Joins spans to the calls that a gateway has already recorded, so that none is counted twice.
// docs/reference/gateway.md gives the rules.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/api.h"
#include "traces/trace_records.h"

namespace tokenpace::traces {

// What a join needs of a record.
struct RecordedCall {
  // `parent_span` is from its traceparent, in hex.
  explicit RecordedCall(const Record& record, std::string_view parent_span = {});
  static std::vector<std::string_view> fields();  // of the record

  std::int64_t id = 0;
  std::uint64_t parent = 0;
  std::uint64_t trace = 0, response = 0, response_prefix = 0, model = 0;  // hashes; 0 is unknown
  WallTime started_at;
  double ms = 0;
  std::optional<float> queue_ms, ttft_ms, ttfo_ms, tpot_ms, prefill_ms;
  std::optional<std::int32_t> input_tokens, cached_tokens, output_tokens, reasoning_tokens;
  std::string target, api;
  Status status = Status::ok;
  bool joined = false;
};

// Those of one trace, by id. They stay with it, since it may outlast the memory of recent calls.
using HeldCalls = std::map<std::int64_t, RecordedCall>;

enum class Recorded : std::uint8_t { no, yes, unknown };
using RecordedSpans = std::map<std::uint64_t, Recorded>;  // by span, for each call

// The latest calls of one tenant.
class RecordedCalls {
 public:
  static constexpr std::size_t default_capacity = 50'000;

  explicit RecordedCalls(std::size_t capacity = default_capacity) : capacity_(capacity) {}

  void add(RecordedCall call);  // in any order
  // Some that began by then were never added.
  void lacks_calls_until(WallTime time) { complete_after_ = std::max(complete_after_, time); }

  // `tasks` are made from `spans`, which are by id. The stage of a recorded call gets its figures,
  // and a call of the trace that has no span of its own gets a stage.
  RecordedSpans join(std::span<TracedTask> tasks, std::span<const Span> spans, HeldCalls& held);

  [[nodiscard]] std::size_t size() const { return calls_.size(); }

 private:
  class Join;
  // A trace, a response's id, or 0 for a call that has no trace and is not yet joined.
  using Entry = std::tuple<std::uint64_t, WallTime, std::int64_t>;

  std::size_t capacity_;
  std::map<std::int64_t, RecordedCall> calls_;
  std::set<Entry> index_;
  WallTime complete_after_;
};

}  // namespace tokenpace::traces
