#include "analysis/observations.h"

#include <algorithm>
#include <tuple>

namespace tokenpace {
namespace {

template <class T>
double or_unknown(const std::optional<T>& value) {
  return value ? static_cast<double>(*value) : Sample::unknown;
}

bool exceeds(std::optional<std::int64_t> part, std::optional<std::int64_t> whole) {
  return part && whole && *part > *whole;
}

// A late reader makes groups of its own, which say nothing about the server.
double tokens_per_delivery(const Record& record) {
  constexpr double late_read_ms = 10;
  if (record.deliveries == 0 || record.read_lag_ms > late_read_ms) return 1;
  return static_cast<double>(record.streamed_tokens) / static_cast<double>(record.deliveries);
}

bool came_in_lumps(const Record& record) {
  return tokens_per_delivery(record) >= (record.deliveries == 1 ? 2 : 10);
}

// The whole first group is generated before the span that TPOT divides, not just one token of it.
float rate_bias(const Record& record) {
  if (!record.tps || record.deliveries < 2) return 0;
  const auto tokens = static_cast<double>(record.streamed_tokens);
  return static_cast<float>(((tokens - 1) / (tokens - tokens_per_delivery(record))) - 1);
}

Sample sample_of(const Record& record) {
  const bool too_much_reasoning = exceeds(record.reasoning_tokens, record.output_tokens);
  const std::int64_t visible =
      record.output_tokens.value_or(0) - record.reasoning_tokens.value_or(0);
  return {
      .ttft_ms = or_unknown(record.ttft_ms),
      .ttfo_ms = or_unknown(record.ttfo_ms),
      .total_ms = or_unknown(record.total_ms),
      .tpot_ms = or_unknown(record.tpot_ms),
      .tps = or_unknown(record.tps),
      .max_gap_ms = or_unknown(record.max_gap_ms),
      .input_tokens = or_unknown(record.input_tokens),
      .output_tokens = or_unknown(record.output_tokens),
      .started_at = record.started_at,
      .reasoning_tokens =
          too_much_reasoning ? 0 : static_cast<float>(record.reasoning_tokens.value_or(0)),
      .rate_bias = rate_bias(record),
      .rtt_ms = static_cast<float>(or_unknown(record.rtt_ms)),
      .duration_ms = static_cast<float>(record.duration_ms),
      .send_lag_ms = static_cast<float>(record.send_lag_ms.value_or(0)),
      .read_lag_ms = static_cast<float>(record.read_lag_ms.value_or(0)),
      .status = record.status,
      .timing_uncertain = record.timing_uncertain,
      .cache_hit = record.cache == CacheState::hit,
      .tokens_estimated = record.tokens_estimated,
      .counts_contradict = too_much_reasoning ||
                           exceeds(record.cached_tokens, record.input_tokens) ||
                           visible > record.streamed_tokens,
      .buffered = came_in_lumps(record),
      .malformed = record.malformed_events > 0,
      .filtered = record.finish_reason == "content_filter",
  };
}

void count_failure(std::vector<Failure>& failures, const Record& record) {
  auto same = std::ranges::find_if(failures, [&](const Failure& failure) {
    return failure.status == record.status && failure.http_status == record.http_status;
  });
  if (same == failures.end()) {
    same = failures.insert(same, {.status = record.status, .http_status = record.http_status});
  }
  // The first in send order, so that a stored run reads the same as it did live.
  if (same->count++ == 0 || record.id < same->first_id) {
    same->first_id = record.id;
    same->message = record.error.value_or("");
  }
}

}  // namespace

void Observations::add(const Record& record) {
  std::optional<Sample>& slot = waiting_[record.id];
  first_scheduled_ = std::min(first_scheduled_, record.scheduled_at);
  if (!record.warmup) {
    slot = sample_of(record);
    ++requests_;
    duration_sum_ms_ += record.duration_ms;
    const auto duration = std::chrono::round<WallTime::duration>(from_ms(record.duration_ms));
    first_start_ = std::min(first_start_, record.started_at);
    last_end_ = std::max(last_end_, record.started_at + duration);
    if (record.status == Status::ok) {
      ++succeeded_;
    } else if (record.status != Status::cancelled) {
      count_failure(failures_, record);
    }
  }
  for (; !waiting_.empty() && waiting_.begin()->first <= next_id_; ++next_id_) {
    if (const auto& sample = waiting_.begin()->second) samples_.push_back(*sample);
    waiting_.erase(waiting_.begin());
  }
}

void Observations::close() {
  for (const auto& [id, sample] : waiting_) {
    // A request that never ended is as unknown as a cancelled one, and as likely to be slow.
    if (id != next_id_ && !unbroken_) unbroken_ = samples_.size();
    if (sample) samples_.push_back(*sample);
    next_id_ = id + 1;
  }
  waiting_.clear();
}

std::size_t Observations::judged() const {
  const auto cancelled = std::ranges::find(samples_, Status::cancelled, &Sample::status);
  return std::min<std::size_t>(cancelled - samples_.begin(), unbroken_.value_or(samples_.size()));
}

std::int64_t Observations::failed() const {
  std::int64_t total = 0;
  for (const Failure& failure : failures_) total += failure.count;
  return total;
}

std::vector<Failure> Observations::failures() const {
  std::vector<Failure> sorted = failures_;
  std::ranges::sort(sorted, {}, [](const Failure& failure) {
    return std::tuple(-failure.count, failure.status, failure.http_status);
  });
  return sorted;
}

Duration Observations::span() const {
  return requests_ > 0 ? last_end_ - first_start_ : Duration{};
}

Duration Observations::mean_duration() const {
  return from_ms(duration_sum_ms_ / static_cast<double>(std::max<std::int64_t>(requests_, 1)));
}

}  // namespace tokenpace
