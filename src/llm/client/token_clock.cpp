#include "llm/client/token_clock.h"

#include <algorithm>
#include <cctype>

#include "base/lists.h"
#include "base/units.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t most_tool_names = 8;

// A model may write anything there, and only what an API takes for a name is stored.
bool is_a_tools_name(std::string_view name) {
  constexpr std::size_t longest = 128;
  return name.size() <= longest && std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == ':';
         });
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

void TokenClock::list_hot_memory(PrefetchList& list) const {
  if (!marks_.empty()) list.add(&marks_.back(), 17 * sizeof(TokenMark));
}

void TokenClock::observe_remainder(const Arrival& arrival) {
  if (first_ && last_ == arrival.at) blur(arrival);
}

void TokenClock::observe(const Delta& delta, const Arrival& arrival) {
  observe_remainder(arrival);
  if (delta.empty()) {
    all_.add_blank(arrival.at);
    if (!answer_.empty()) answer_.add_blank(arrival.at);
    return;
  }

  const Duration gap = first_ ? arrival.at - last_ : Duration{};
  if (!first_ || gap >= shortest_real_gap) ++deliveries_;
  longest_gap_ = std::max(longest_gap_, gap);
  last_ = first_ ? std::max(last_, arrival.at) : arrival.at;
  if (!first_) first_ = Mark{.at = arrival.at};

  const ThinkTags::Finding finding = tags_.read(delta.text);
  if (finding.reasoning) first_output_.reset();
  saw_reasoning_ = saw_reasoning_ || finding.reasoning || !delta.reasoning.empty();
  if (!first_output_ && (finding.answer || !delta.tool_call.empty() || delta.media)) {
    first_output_ = Mark{.at = arrival.at};
  }
  for (const std::string& name : delta.tools) {
    if (tools_.size() < most_tool_names && is_a_tools_name(name)) add_once(tools_, name);
  }
  count(delta, finding.reasoning, arrival.at);
  add_mark(marks_, {std::chrono::duration<float, std::milli>(last_ - first_->at).count(),
                    static_cast<float>(estimated_tokens())});
  if (!arrival.stamped) blur(arrival);
}

void TokenClock::count(const Delta& delta, bool in_think_tags, Instant at) {
  // Some servers send the same reasoning as text too.
  TextSize size =
      TextSize::of(delta.text.size() < delta.reasoning.size() ? delta.reasoning : delta.text);
  if (!delta.text.empty() && !delta.reasoning.empty() && delta.text != delta.reasoning)
    size += TextSize::of(delta.text.size() < delta.reasoning.size() ? delta.text : delta.reasoning);
  if (!delta.tool_call.empty()) {
    size += TextSize::of(delta.tool_call);
    ++tool_events_;
    tool_bytes_ += std::ssize(delta.tool_call);
  }
  if (delta.media) {
    saw_media_ = true;
    size += {.likely = 1};
  }
  all_.add(size, at);
  if (!saw_reasoning_) return;
  if (!first_output_ || in_think_tags) {
    estimated_reasoning_ = estimated_tokens();
  } else if (!delta.reasoning.empty()) {
    estimated_reasoning_ += size.likely;
  } else {
    answer_.add(size, at);
  }
}

void TokenClock::finish() {
  all_.finish();
  answer_.finish();
}

TokenRate::Finding TokenClock::streamed(const ReplyFacts& facts) const {
  // Reasoning that came as far less text than its count was hidden, or only summarised. A summary
  // does not come at the model's pace, so the rate is then the answer's.
  const std::int64_t reasoning = facts.reasoning_tokens.value_or(0);
  const bool hidden = estimated_reasoning_ * 3 < reasoning;
  const bool summarised = hidden && saw_reasoning_;
  const bool hidden_uncounted = facts.reasons_unseen && !saw_reasoning_ && !facts.reasoning_tokens;
  const std::int64_t counted =
      facts.output_tokens.value_or(0) - facts.discarded_tokens - (hidden ? reasoning : 0);
  const TokenRate& rate = summarised ? answer_ : all_;
  TokenRate::Finding found =
      rate.find(counted > 0 && !hidden_uncounted ? std::optional(counted) : std::nullopt);
  // A few special tokens, such as the one that ends a reply, are in nearly every count.
  constexpr std::int64_t special_tokens = 8;
  if (counted > 0 && !rate.empty() && counted - found.tokens <= special_tokens + (counted / 10))
    found.tokens = counted;
  if (summarised) found.tokens += estimated_reasoning_;
  if (saw_media_) found.tpot_ms.reset();
  return found;
}

// Many servers hold a tool call back until they have parsed all of it.
bool TokenClock::is_whole_tool_calls() const {
  constexpr std::int64_t name_and_arguments = 2, longest_fragment = 16;
  return 2 * tool_bytes_ > all_.size().bytes &&
         (tool_events_ <= name_and_arguments || tool_bytes_ > longest_fragment * tool_events_);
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
  if (!tools_.empty()) record.tools = join(tools_, ",");
  if (!first_) return;
  // Some servers fill `usage` with zeros.
  if (facts.output_tokens.value_or(0) == 0) {
    record.output_tokens = estimated_tokens();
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
  const auto [tokens, tpot_ms] = streamed(facts);
  record.streamed_tokens = tokens;
  record.marks = marks_;
  for (TokenMark& mark : record.marks) {
    mark.ms += static_cast<float>(to_ms(std::max(first_->at - start, Duration{})));
    mark.tokens *= static_cast<float>(tokens) / marks_.back().tokens;
  }
  const bool all_at_once =
      span < tolerance || (span < (tokens - 1) * shortest_real_gap && span * 10 < last_ - start);
  if (all_at_once) record.deliveries = 1;
  if (is_whole_tool_calls()) record.deliveries.reset();
  if (all_at_once) return;
  record.max_gap_ms = to_ms(longest_gap_);
  if (!tpot_ms) return;
  record.tpot_ms = to_millionths(*tpot_ms);
  record.tps = to_millionths(1e3 / *tpot_ms);
}

}  // namespace tokenpace::llm
