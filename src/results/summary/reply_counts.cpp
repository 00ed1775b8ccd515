#include "results/summary/reply_counts.h"

#include <algorithm>

#include "model/api.h"

namespace tokenpace::results {
namespace {

double real(std::optional<std::int64_t> count) { return static_cast<double>(count.value_or(0)); }

bool exceeds(std::optional<std::int64_t> part, std::optional<std::int64_t> whole) {
  return part && whole && *part > *whole;
}

// A late reader makes groups of its own, which say nothing about the server.
double tokens_per_delivery(const Record& record) {
  constexpr double late_read_ms = 10;
  if (record.deliveries <= 0 || record.read_lag_ms > late_read_ms) return 1;
  return real(record.streamed_tokens) / real(record.deliveries);
}

bool came_in_lumps(const Record& record) {
  return tokens_per_delivery(record) >= (record.deliveries == 1 ? 2 : 10);
}

// A few tokens, or a whole tool call, have no rate to miss.
bool lacks_its_rate(const Record& record) {
  constexpr std::int64_t fewest_for_a_rate = 8;
  return !record.tps && record.deliveries && record.streamed_tokens >= fewest_for_a_rate;
}

void count(std::int64_t& total, bool has_trait) { total += has_trait ? 1 : 0; }

void count_lengths(ReplyCounts& counts, const Record& record) {
  const bool too_much_reasoning = exceeds(record.reasoning_tokens, record.output_tokens);
  const std::int64_t claimed =
      record.output_tokens.value_or(0) - record.reasoning_tokens.value_or(0);
  count(counts.counts_contradict, too_much_reasoning ||
                                      exceeds(record.cached_tokens, record.input_tokens) ||
                                      exceeds(claimed, record.streamed_tokens));
  if (record.asked_input_tokens > 0 && record.input_tokens) {
    ++counts.sized_prompts;
    counts.input_wanted += real(record.asked_input_tokens);
    counts.input_got += real(record.input_tokens);
  }
  if (!record.output_tokens || record.asked_output_tokens <= 0) return;

  const double reasoning = too_much_reasoning ? 0 : real(record.reasoning_tokens);
  const double visible = real(record.output_tokens) - reasoning;
  const double asked = real(record.asked_output_tokens);
  const bool too_long = visible > (1.5 * asked) + 2;
  const double shown = record.streamed_tokens ? real(record.streamed_tokens) : visible;
  count(counts.too_short, record.ttfo_ms && std::min(visible, shown) < 0.8 * asked);
  count(counts.too_long, too_long && (reasoning > 0 || record.ttfo_ms == record.ttft_ms));
  count(counts.too_long_with_reasoning, too_long && reasoning > 0);
}

}  // namespace

void ReplyCounts::add(const Record& record) {
  constexpr double cache_block_tokens = 16;
  const bool opening = record.step <= 0;
  const bool hit = record.cache == CacheState::hit;
  count(opening_hits, opening && hit);
  count(opening_others, opening && !hit);
  count(known_already,
        opening && hit && !record.repeated &&
            real(record.input_tokens) - real(record.cached_tokens) <= cache_block_tokens);
  count(repeated, record.repeated);
  // Most engines cache a prompt that they have seen, whether or not they say so.
  const bool could_hit = cache_state(record.input_tokens, record.input_tokens) == CacheState::hit;
  count(repeated_hits,
        record.repeated && opening && (hit || (record.cache == CacheState::unknown && could_hit)));
  count(no_output, !record.ttfo_ms && !record.untimed && record.api != task_api);
  count(untimed, record.untimed.value_or(false));
  count(buffered, came_in_lumps(record));
  count(malformed, record.malformed_events > 0);
  count(filtered, ended_as(record, {"content_filter", "refusal", "safety", "recitation",
                                    "blocklist", "prohibited_content", "spii", "model_armor"}));
  count(capped, hit_its_cap(record));
  count(timing_uncertain, record.timing_uncertain);
  count(tokens_estimated, record.tokens_estimated);
  count(without_rate, lacks_its_rate(record));
  count_lengths(*this, record);
}

}  // namespace tokenpace::results
