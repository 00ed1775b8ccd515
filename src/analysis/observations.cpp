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

bool came_in_lumps(const Record& record) {
  constexpr std::int64_t tokens_in_a_lump = 10;
  constexpr double late_read_ms = 10;
  const std::int64_t tokens =
      record.output_tokens.value_or(0) - record.reasoning_tokens.value_or(0);
  // A late reader makes lumps of its own.
  if (tokens < 2 || record.read_lag_ms > late_read_ms) return false;
  return record.deliveries == 1 || tokens >= tokens_in_a_lump * record.deliveries;
}

Sample sample_of(const Record& record) {
  const bool too_much_reasoning = exceeds(record.reasoning_tokens, record.output_tokens);
  return {
      .ttft_ms = or_unknown(record.ttft_ms),
      .ttfo_ms = or_unknown(record.ttfo_ms),
      .total_ms = or_unknown(record.total_ms),
      .tpot_ms = or_unknown(record.tpot_ms),
      .tps = or_unknown(record.tps),
      .max_gap_ms = or_unknown(record.max_gap_ms),
      .input_tokens = or_unknown(record.input_tokens),
      .output_tokens = or_unknown(record.output_tokens),
      .reasoning_tokens =
          too_much_reasoning ? 0 : static_cast<float>(record.reasoning_tokens.value_or(0)),
      .rtt_ms = static_cast<float>(or_unknown(record.rtt_ms)),
      .duration_ms = static_cast<float>(record.duration_ms),
      .send_lag_ms = static_cast<float>(record.send_lag_ms.value_or(0)),
      .read_lag_ms = static_cast<float>(record.read_lag_ms.value_or(0)),
      .status = record.status,
      .timing_uncertain = record.timing_uncertain,
      .cache_hit = record.cache == CacheState::hit,
      .tokens_estimated = record.tokens_estimated,
      .counts_contradict = too_much_reasoning || exceeds(record.cached_tokens, record.input_tokens),
      .buffered = came_in_lumps(record),
      .malformed = record.malformed_events > 0,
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
