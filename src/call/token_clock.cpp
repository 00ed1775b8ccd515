#include "call/token_clock.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/units.h"

namespace tokenpace {
namespace {

// No model generates this fast: tokens closer together were held back and released at once.
constexpr Duration shortest_real_gap = 100us;

// For servers that report no usage. An event holds at least one token, and about one a word.
std::int64_t estimate_tokens(std::string_view text) {
  constexpr std::int64_t bytes_per_token_without_spaces = 6;
  std::int64_t words = 0;
  char last = ' ';
  for (const char c : text) {
    words += is_space(last) && !is_space(c) ? 1 : 0;
    last = c;
  }
  if (text.empty()) return 0;
  const std::int64_t by_length = std::ssize(text) / bytes_per_token_without_spaces;
  return std::max({std::int64_t{1}, words, by_length});
}

}  // namespace

// A read carries the time of its last packet, so whatever came before that in the same read is
// only known to lie between the read's two bounds.
void TokenClock::blur(const Arrival& arrival) {
  const Duration slack = arrival.at - arrival.earliest;
  for (auto* mark : {&first_, &first_output_}) {
    if (*mark && (*mark)->at == arrival.at) (*mark)->slack = slack;
  }
  largest_slack_ = std::max(largest_slack_, slack);
}

void TokenClock::observe_remainder(const Arrival& arrival) {
  if (first_ && last_ == arrival.at) blur(arrival);
}

void TokenClock::observe(const Delta& delta, const Arrival& arrival) {
  observe_remainder(arrival);
  if (delta.empty()) return;

  const Duration gap = first_ ? arrival.at - last_ : Duration{};
  if (!first_ || gap >= shortest_real_gap) ++deliveries_;
  longest_gap_ = std::max(longest_gap_, gap);
  last_ = first_ ? std::max(last_, arrival.at) : arrival.at;
  if (!first_) first_ = Mark{.at = arrival.at};

  const ThinkTags::Finding finding = tags_.read(delta.text);
  if (finding.reasoning) first_output_.reset();
  saw_reasoning_ = saw_reasoning_ || finding.reasoning || !delta.reasoning.empty();
  if (!first_output_ && (finding.answer || !delta.tool_call.empty())) {
    first_output_ = Mark{.at = arrival.at};
  }
  const std::int64_t estimate =
      estimate_tokens(delta.tool_call) +
      std::max(estimate_tokens(delta.text), estimate_tokens(delta.reasoning));
  estimated_tokens_ += estimate;
  add_mark(marks_, {std::chrono::duration<float, std::milli>(last_ - first_->at).count(),
                    static_cast<float>(estimated_tokens_)});
  if (saw_reasoning_ && (!first_output_ || finding.reasoning)) {
    estimated_reasoning_ = estimated_tokens_;
  } else if (!delta.reasoning.empty()) {
    estimated_reasoning_ += estimate;
  }
  bytes_ += std::ssize(delta.text) + std::ssize(delta.reasoning) + std::ssize(delta.tool_call);
  if (!arrival.stamped) blur(arrival);
}

std::int64_t TokenClock::streamed_tokens(const ReplyFacts& facts) const {
  // Reasoning that came as far less text than its count was hidden, or only summarised.
  const std::int64_t reasoning = facts.reasoning_tokens.value_or(0);
  const std::int64_t hidden =
      estimated_reasoning_ * 3 < reasoning ? reasoning - estimated_reasoning_ : 0;
  const std::int64_t reported = facts.output_tokens.value_or(0) - hidden;
  // A token has a byte at least, so a count above the bytes includes some that never came.
  constexpr std::int64_t invisible_tokens = 8;
  return reported > 0 && reported <= bytes_ + invisible_tokens ? reported : estimated_tokens_;
}

void TokenClock::fill(Record& record, const ReplyFacts& facts, Instant start,
                      Duration start_slack) const {
  record.input_tokens = facts.input_tokens;
  record.cached_tokens = facts.cached_tokens;
  record.cache_write_tokens = facts.cache_write_tokens;
  record.output_tokens = facts.output_tokens;
  record.reasoning_tokens = facts.reasoning_tokens;
  record.cache = cache_state(facts.input_tokens, facts.cached_tokens);
  record.deliveries = deliveries_;
  record.streamed_tokens = 0;
  if (!first_) return;
  // Some servers fill `usage` with zeros.
  if (facts.output_tokens.value_or(0) == 0) {
    record.output_tokens = estimated_tokens_;
    record.tokens_estimated = true;
    if (facts.input_tokens == 0) record.input_tokens.reset();
  }

  const auto since_start = [&](Instant at) { return to_ms(std::max(at - start, Duration{})); };
  record.ttft_ms = since_start(first_->at);
  record.total_ms = since_start(last_);
  if (first_output_) record.ttfo_ms = since_start(first_output_->at);
  const Duration first_slack = std::max(first_->slack, first_output_.value_or(Mark{}).slack);
  record.timing_uncertain = first_slack + start_slack > tolerance;
  record.read_lag_ms = to_ms(largest_slack_ + start_slack);

  const Duration span = last_ - first_->at;
  const std::int64_t streamed = streamed_tokens(facts);
  record.streamed_tokens = streamed;
  record.marks = marks_;
  for (TokenMark& mark : record.marks) {
    mark.ms += static_cast<float>(to_ms(std::max(first_->at - start, Duration{})));
    mark.tokens *= static_cast<float>(streamed) / marks_.back().tokens;
  }
  const std::int64_t steps = streamed - 1;
  const bool all_at_once =
      span < tolerance || (span < steps * shortest_real_gap && span * 10 < last_ - start);
  if (all_at_once) {
    record.deliveries = 1;
    return;
  }
  record.max_gap_ms = to_ms(longest_gap_);
  if (steps < 1) return;
  const double tpot_ms = to_ms(span) / static_cast<double>(steps);
  record.tpot_ms = to_millionths(tpot_ms);
  record.tps = to_millionths(1e3 / tpot_ms);
}

}  // namespace tokenpace
