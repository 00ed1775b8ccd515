#include "analysis/observations.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include "core/text.h"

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
  // These APIs send a tool call whole, and do not say in their finish reason that it was one.
  const bool may_be_a_tool_call =
      record.prompt && (record.api == "gemini" || record.api == "ollama");
  return !may_be_a_tool_call && tokens_per_delivery(record) >= (record.deliveries == 1 ? 2 : 10);
}

// The whole first group is generated before the span that TPOT divides, not just one token of it.
float rate_bias(const Record& record) {
  if (!record.tps || record.deliveries < 2) return 0;
  const auto tokens = static_cast<double>(record.streamed_tokens);
  return static_cast<float>(((tokens - 1) / (tokens - tokens_per_delivery(record))) - 1);
}

bool ended_as(const Record& record, std::initializer_list<std::string_view> reasons) {
  return record.finish_reason && std::ranges::any_of(reasons, [&](std::string_view reason) {
           return equals_ignoring_case(*record.finish_reason, reason);
         });
}

Sample sample_of(const Record& record) {
  constexpr std::int64_t cache_block_tokens = 16;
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
      .task_ms = or_unknown(record.task_ms),
      .started_at = record.started_at,
      .reasoning_tokens =
          too_much_reasoning ? 0 : static_cast<float>(record.reasoning_tokens.value_or(0)),
      .rate_bias = rate_bias(record),
      .rtt_ms = static_cast<float>(or_unknown(record.rtt_ms)),
      .duration_ms = static_cast<float>(record.duration_ms),
      .send_lag_ms = static_cast<float>(record.send_lag_ms.value_or(0)),
      .read_lag_ms = static_cast<float>(record.read_lag_ms.value_or(0)),
      .paced_ms = static_cast<float>(record.paced_ms.value_or(0)),
      .cap_wait_ms = static_cast<float>(record.cap_wait_ms.value_or(0)),
      .asked_input_tokens = static_cast<std::int32_t>(record.asked_input_tokens.value_or(0)),
      .asked_output_tokens = static_cast<std::int32_t>(record.asked_output_tokens.value_or(0)),
      .round = static_cast<std::uint32_t>(record.round),
      .status = record.status,
      .cache = record.cache,
      .timing_uncertain = record.timing_uncertain,
      .follow_up = record.step > 0,
      .repeated = record.repeated,
      .wholly_cached =
          record.cache == CacheState::hit &&
          record.input_tokens.value_or(0) - record.cached_tokens.value_or(0) <= cache_block_tokens,
      .capped = ended_as(record, {"length", "max_tokens", "max_output_tokens"}),
      .tokens_estimated = record.tokens_estimated,
      .counts_contradict = too_much_reasoning ||
                           exceeds(record.cached_tokens, record.input_tokens) ||
                           visible > record.streamed_tokens,
      .buffered = came_in_lumps(record),
      .malformed = record.malformed_events > 0,
      .filtered = ended_as(record, {"content_filter", "refusal", "safety", "recitation"}),
  };
}

void count_failure(std::vector<Failure>& failures, const Record& record) {
  auto same = std::ranges::find_if(failures, [&](const Failure& failure) {
    return failure.status == record.status && failure.http_status == record.http_status &&
           failure.quota == record.quota;
  });
  if (same == failures.end()) {
    same = failures.insert(
        same, {.status = record.status, .http_status = record.http_status, .quota = record.quota});
  }
  // The first in send order, so that a stored run reads the same as it did live.
  if (same->count++ == 0 || record.id < same->first_id) {
    same->first_id = record.id;
    same->message = record.error.value_or("");
  }
}

}  // namespace

void Observations::add(const Record& record) {
  std::optional<Sample>& slot = waiting_[record.position];
  first_scheduled_ = std::min(first_scheduled_, record.scheduled_at);
  if (record.cost_usd)
    picodollars_ = picodollars_.value_or(0) + std::round(*record.cost_usd * 1e12);
  if (!record.warmup) {
    slot = sample_of(record);
    ++requests_;
    duration_sum_ms_ += record.duration_ms;
    if (record.dns_ms) setup_.dns_ms.push_back(*record.dns_ms);
    if (record.connect_ms) setup_.connect_ms.push_back(*record.connect_ms);
    if (record.tls_ms) setup_.tls_ms.push_back(*record.tls_ms);
    over_http2_ += record.http_version == "2" ? 1 : 0;
    if (record.status == Status::ok) {
      ++succeeded_;
    } else if (record.status != Status::cancelled) {
      count_failure(failures_, record);
    }
  }
  for (; !waiting_.empty() && waiting_.begin()->first <= next_position_; ++next_position_) {
    if (const auto& sample = waiting_.begin()->second) samples_.push_back(*sample);
    waiting_.erase(waiting_.begin());
  }
}

void Observations::close() {
  for (const auto& [position, sample] : waiting_) {
    // A request that never ended is as unknown as a cancelled one, and as likely to be slow.
    if (position != next_position_ && !unbroken_) unbroken_ = samples_.size();
    if (sample) samples_.push_back(*sample);
    next_position_ = position + 1;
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
    return std::tuple(-failure.count, failure.status, failure.http_status, failure.quota);
  });
  return sorted;
}

bool Observations::met_quota() const {
  return std::ranges::any_of(failures_,
                             [](const Failure& failure) { return failure.quota.has_value(); });
}

std::optional<double> Observations::cost_usd() const {
  return picodollars_ ? std::optional(*picodollars_ / 1e12) : std::nullopt;
}

Duration Observations::span() const {
  Duration total{};
  for (auto sample = samples_.begin(); sample != samples_.end();) {
    WallTime first = WallTime::max();
    WallTime last = WallTime::min();
    for (const auto round = sample->round; sample != samples_.end() && sample->round == round;
         ++sample) {
      first = std::min(first, sample->started_at);
      last = std::max(last, sample->started_at + std::chrono::round<WallTime::duration>(
                                                     from_ms(sample->duration_ms)));
    }
    total += last - first;
  }
  return total;
}

Duration Observations::mean_duration() const {
  return from_ms(duration_sum_ms_ / static_cast<double>(std::max<std::int64_t>(requests_, 1)));
}

}  // namespace tokenpace
