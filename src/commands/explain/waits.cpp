#include "commands/explain/waits.h"

#include <algorithm>

#include "model/api.h"

namespace tokenpace::explain {
namespace {

constexpr Duration shortest_rest = 500ms;
constexpr std::int64_t fewest_tokens_for_a_rate = 16;
constexpr double late_read_ms = 10;

double count_or_zero(std::optional<std::int64_t> count) {
  return static_cast<double>(count.value_or(0));
}

// An engine's /metrics give only a mean, which each request is taken to share.
void add_metrics(Phase& phase) {
  const Probes& probes = phase.info.probes;
  double fresh = 0;
  for (const Wait& wait : phase.waits)
    fresh += (wait.input_tokens - wait.cached_tokens) / static_cast<double>(phase.waits.size());
  for (Wait& wait : phase.waits) {
    if (!wait.queue_ms) wait.queue_ms = probes.metrics_queue_ms;
    if (wait.prefill_ms || !probes.metrics_prefill_ms) continue;
    wait.prefill_ms = *probes.metrics_prefill_ms *
                      (fresh > 0 ? (wait.input_tokens - wait.cached_tokens) / fresh : 1);
  }
}

void mark_rests(std::vector<Phase>& phases) {
  std::vector<Wait*> all;
  for (Phase& phase : phases) {
    for (Wait& wait : phase.waits) {
      wait.rested = phase.info.conditions.idle_ms.has_value();
      // Between the phases of an experiment lie requests that are not recorded.
      if (!phase.info.conditions.purpose || phase.is(Purpose::loaded)) all.push_back(&wait);
    }
  }
  std::ranges::sort(all, {}, &Wait::began);
  std::optional<WallTime> busy_until;
  for (Wait* wait : all) {
    wait->rested =
        wait->rested || (busy_until && !wait->loaded && wait->began - *busy_until > shortest_rest);
    busy_until = std::max(busy_until, std::optional(wait->ended));
  }
}

// A gateway also carries embeddings and bulk work. They are explained only where there is no more.
void keep_what_users_wait_for(std::vector<Phase>& phases) {
  const auto aside = [](const Phase& phase, const Wait& wait) {
    return wait.background || !phase.info.conditions.generates();
  };
  const bool any_other = std::ranges::any_of(phases, [&](const Phase& phase) {
    return std::ranges::any_of(phase.waits, [&](const Wait& wait) { return !aside(phase, wait); });
  });
  if (!any_other) return;
  for (Phase& phase : phases)
    std::erase_if(phase.waits, [&](const Wait& wait) { return aside(phase, wait); });
}

}  // namespace

void WaitLog::add(std::int64_t result, const Record& record) {
  if (record.warmup || record.status == Status::cancelled) return;
  Phase& phase = by_result_[result];
  if (record.status != Status::ok || !record.ttft_ms) {
    ++phase.failed;
    return;
  }
  if (record.prefix_break) ++phase.prefix_breaks[*record.prefix_break];
  const double unstreamed =
      count_or_zero(record.output_tokens) - count_or_zero(record.streamed_tokens);
  const bool whole = record.streamed_tokens >= fewest_tokens_for_a_rate && !record.tpot_ms &&
                     !record.max_gap_ms && record.read_lag_ms.value_or(0) < late_read_ms;
  phase.waits.push_back(
      {.began = record.started_at,
       .ended = time_after(record.started_at, record.duration_ms.value_or(0)),
       .ttft_ms = *record.ttft_ms,
       .total_ms = record.total_ms.value_or(*record.ttft_ms),
       .ttfo_ms = record.ttfo_ms,
       .tpot_ms =
           record.streamed_tokens >= fewest_tokens_for_a_rate ? record.tpot_ms : std::nullopt,
       .rtt_ms = record.rtt_ms,
       .setup_ms =
           record.dns_ms.value_or(0) + record.connect_ms.value_or(0) + record.tls_ms.value_or(0),
       .cap_wait_ms = record.cap_wait_ms.value_or(record.gateway_queue_ms.value_or(0)),
       .detour_ms =
           std::max(record.attempt_began_ms.value_or(0) - record.gateway_queue_ms.value_or(0), 0.0),
       .queue_ms = record.server_queue_ms,
       .prefill_ms = record.server_prefill_ms,
       .load_ms = record.server_load_ms,
       .input_tokens =
           count_or_zero(record.input_tokens ? record.input_tokens : record.asked_input_tokens),
       .cached_tokens =
           std::min(count_or_zero(record.cached_tokens), count_or_zero(record.input_tokens)),
       .output_tokens =
           count_or_zero(record.output_tokens) - count_or_zero(record.reasoning_tokens),
       .reasoning_tokens = count_or_zero(record.reasoning_tokens),
       .hidden_tokens = std::clamp(unstreamed, 0.0, count_or_zero(record.reasoning_tokens)),
       .cache = record.cache,
       .in_flight = record.in_flight.value_or(0),
       .whole = whole,
       .buffered = whole && record.deliveries == 1,
       .background = record.priority == "batch",
       .loaded = record.in_flight > 0});
}

std::vector<Phase> WaitLog::phases(const std::vector<ResultInfo>& results) const {
  std::vector<Phase> phases;
  for (const ResultInfo& info : results) {
    const auto found = by_result_.find(info.index);
    Phase& phase = phases.emplace_back(found == by_result_.end() ? Phase{} : found->second);
    phase.info = info;
    std::ranges::sort(phase.waits, {}, &Wait::began);
    for (Wait& wait : phase.waits) {
      // The first of several concurrent requests is joined by the others at once.
      wait.loaded = wait.loaded || info.conditions.virtual_users() > 1;
      if (wait.cache == CacheState::unknown && info.conditions.cache_share)
        wait.cached_tokens = *info.conditions.cache_share * wait.input_tokens;
    }
    add_metrics(phase);
  }
  mark_rests(phases);
  keep_what_users_wait_for(phases);
  return phases;
}

}  // namespace tokenpace::explain
