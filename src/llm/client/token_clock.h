#pragma once
// Computes a reply's latencies and token counts from the arrival times of its events.

#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "base/prefetch.h"
#include "llm/client/token_rate.h"
#include "llm/dialect/reply.h"
#include "llm/dialect/think_tags.h"
#include "model/record.h"

namespace tokenpace::llm {

// It does no I/O, and knows no API's details.
class TokenClock {
 public:
  // A time that may be wrong by more than this is uncertain.
  static constexpr Duration tolerance = 1ms;

  // Call it for every event, even an empty one: a token's time is less certain when more follows it
  // in the same read.
  void list_hot_memory(PrefetchList& list) const;
  void observe(const Delta& delta, const Arrival& arrival);
  // Something that is not a whole event came at the end of the same read.
  void observe_remainder(const Arrival& arrival);
  // The last event said why generation ended.
  void finish();

  [[nodiscard]] bool any_token() const { return first_.has_value(); }
  [[nodiscard]] Instant last_token_at() const { return last_; }
  [[nodiscard]] std::int64_t estimated_tokens() const { return all_.size().likely; }
  [[nodiscard]] bool any_output() const { return first_output_.has_value(); }
  [[nodiscard]] bool saw_reasoning() const { return saw_reasoning_; }

  // `start_slack` is how much later than `start` the request may really have left.
  void fill(Record& record, const ReplyFacts& facts, Instant start, Duration start_slack) const;

 private:
  struct Mark {
    Instant at;
    Duration slack{};  // the event may have come this much earlier
  };

  void blur(const Arrival& arrival);
  void count(const Delta& delta, bool in_think_tags, Instant at);
  [[nodiscard]] TokenRate::Finding streamed(const ReplyFacts& facts) const;
  [[nodiscard]] bool is_whole_tool_calls() const;

  ThinkTags tags_;
  std::vector<TokenMark> marks_;  // from the first token, with estimated token counts
  std::optional<Mark> first_, first_output_;
  Instant last_;
  Duration longest_gap_{};
  Duration largest_slack_{};
  std::int64_t deliveries_ = 0;
  TokenRate all_;
  TokenRate answer_;  // what followed any reasoning
  std::int64_t estimated_reasoning_ = 0;
  std::int64_t tool_events_ = 0, tool_bytes_ = 0;
  std::vector<std::string> tools_;
  bool saw_reasoning_ = false, saw_media_ = false;
};

}  // namespace tokenpace::llm
