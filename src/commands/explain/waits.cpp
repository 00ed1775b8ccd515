#include "commands/explain/waits.h"

#include <algorithm>
#include <bit>

#include "base/random.h"
#include "commands/explain/input_size.h"
#include "model/api.h"
#include "results/summary/budget_split.h"
#include "results/summary/critical_path.h"

namespace tokenpace::explain {
namespace {

constexpr Duration shortest_rest = 500ms;
constexpr double late_read_ms = 10;

double count_or_zero(std::optional<std::int64_t> count) {
  return static_cast<double>(count.value_or(0));
}

// An engine's /metrics give only a mean, which each request is taken to share.
void add_metrics(Phase& phase) {
  const Probes& probes = phase.info.probes;
  double fresh = 0;
  double ttft_ms = 0;
  for (const Wait& wait : phase.waits) {
    fresh += (wait.input_size - wait.cached_tokens) / static_cast<double>(phase.waits.size());
    ttft_ms += wait.ttft_ms / static_cast<double>(phase.waits.size());
  }
  // Means that are longer than our whole wait are of other people's requests.
  if (probes.metrics_queue_ms.value_or(0) + probes.metrics_prefill_ms.value_or(0) > 1.1 * ttft_ms)
    return;
  for (Wait& wait : phase.waits) {
    if (!wait.queue_ms) wait.queue_ms = probes.metrics_queue_ms;
    if (wait.prefill_ms || !probes.metrics_prefill_ms) continue;
    wait.prefill_ms = *probes.metrics_prefill_ms *
                      (fresh > 0 ? (wait.input_size - wait.cached_tokens) / fresh : 1);
  }
}

void mark_rests(std::vector<Phase>& phases) {
  std::vector<Wait*> all;
  for (Phase& phase : phases) {
    for (Wait& wait : phase.waits) {
      wait.rested = phase.info.conditions.idle_ms.has_value();
      // Between the phases of an experiment, or the members of a sample, lie requests that are not
      // recorded.
      const Conditions& conditions = phase.info.conditions;
      if (!conditions.sampled && (!conditions.purpose || phase.is(Purpose::loaded)))
        all.push_back(&wait);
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
    const Conditions& conditions = phase.info.conditions;
    return wait.background || (conditions.route && conditions.operation() == Operation::embeddings);
  };
  const bool any_other = std::ranges::any_of(phases, [&](const Phase& phase) {
    return std::ranges::any_of(phase.waits, [&](const Wait& wait) { return !aside(phase, wait); });
  });
  if (!any_other) return;
  for (Phase& phase : phases)
    std::erase_if(phase.waits, [&](const Wait& wait) { return aside(phase, wait); });
}

Wait wait_of(const Record& record, Operation operation) {
  const double unstreamed =
      count_or_zero(record.output_tokens) - count_or_zero(record.streamed_tokens);
  const bool whole = operation == Operation::generation &&
                     record.streamed_tokens >= fewest_tokens_for_a_rate && !record.tpot_ms &&
                     !record.max_gap_ms && record.read_lag_ms.value_or(0) < late_read_ms;
  const double size = input_size_of(record, operation);
  const bool in_tokens = input_unit(operation) == "token";
  return {
      .id = record.id,
      .began = record.started_at,
      .ended = time_after(record.started_at, record.duration_ms.value_or(0)),
      .ttft_ms = record.ttft_ms.value_or(0),
      .total_ms = record.total_ms.value_or(record.ttft_ms.value_or(0)),
      .ttfo_ms = record.ttfo_ms,
      .tpot_ms = record.streamed_tokens >= fewest_tokens_for_a_rate ? record.tpot_ms : std::nullopt,
      .rtt_ms = record.rtt_ms,
      .setup_ms =
          record.dns_ms.value_or(0) + record.connect_ms.value_or(0) + record.tls_ms.value_or(0),
      .cap_wait_ms = record.cap_wait_ms.value_or(record.gateway_queue_ms.value_or(0)),
      .detour_ms =
          std::max(record.attempt_began_ms.value_or(0) - record.gateway_queue_ms.value_or(0), 0.0),
      .queue_ms = record.server_queue_ms,
      .prefill_ms = record.server_prefill_ms,
      .load_ms = record.server_load_ms,
      .input_size = size == 0 && in_tokens ? count_or_zero(record.asked_input_tokens) : size,
      .cached_tokens = in_tokens ? std::min(count_or_zero(record.cached_tokens), size) : 0,
      .output_tokens = count_or_zero(record.output_tokens) - count_or_zero(record.reasoning_tokens),
      .reasoning_tokens = count_or_zero(record.reasoning_tokens),
      .hidden_tokens = std::clamp(unstreamed, 0.0, count_or_zero(record.reasoning_tokens)),
      .cache = record.cache,
      .in_flight = record.in_flight.value_or(0),
      .repeated = record.repeated,
      .whole = whole,
      .buffered = whole && record.deliveries == 1,
      .background = record.priority == "batch",
      .loaded = record.in_flight > 0};
}

bool is_sampled(std::int64_t id, int halvings) {
  return std::countl_zero(Random(static_cast<std::uint64_t>(id)).next()) >= halvings;
}

}  // namespace

void WaitLog::add(std::int64_t result, const Record& record) {
  if (record.warmup || record.status == Status::cancelled) return;
  Phase& phase = by_result_[result];
  const Operation operation = operation_of(record.api);
  if (results::has_not_finished(record)) {
    ++phase.unfinished;
    return;
  }
  if ((record.stages || operation == Operation::task) && results::staged_wait_ms(record)) {
    if (is_sampled(record.id, phase.halvings)) add_turn(result, wait_of(record, operation), record);
    return;
  }
  if (record.status != Status::ok || !record.ttft_ms) {
    ++phase.failed;
    if (record.status == Status::timeout && !record.ttfo_ms) ++phase.timed_out;
    if (record.failed_stage) ++phase.failed_stages[*record.failed_stage];
    return;
  }
  if (record.prefix_break) ++phase.prefix_breaks[*record.prefix_break];
  Wait& wait = phase.waits.emplace_back(wait_of(record, operation));
  if (record.tenant)
    wait.tenant =
        tenants_.try_emplace(*record.tenant, std::make_shared<const std::string>(*record.tenant))
            .first->second;
  if (record.request_hash) {
    SharingTree& prompts = prompts_[result];
    wait.shared_tokens =
        prompts.shared_tokens(prompts.add({record.prefix_hashes.value_or(""), *record.request_hash,
                                           std::llround(wait.input_size), record.cached_tokens}));
  }
  if (operation == Operation::generation) return;
  // No other call thinks: all before its first output is the server's work, or silence.
  wait.silence_ms = std::min(record.leading_silence_ms.value_or(0), wait.wait_ms());
  wait.ttfo_ms = wait.wait_ms();
  wait.ttft_ms = *wait.ttfo_ms - wait.silence_ms;
}

void WaitLog::add_turn(std::int64_t result, Wait wait, const Record& record) {
  constexpr std::size_t most_turns = 4'000, fewest_turns = 100;
  constexpr std::size_t bytes_for_one = 4 << 20, bytes_for_all = 128 << 20;
  const std::size_t most_bytes = std::min(bytes_for_one, bytes_for_all / by_result_.size());
  Phase& phase = by_result_[result];
  wait.ttfo_ms = wait.ttft_ms = results::staged_wait_ms(record).value_or(0);
  wait.total_ms = std::max(wait.total_ms, wait.ttft_ms);
  wait.hidden_tokens = 0;
  // Nothing shows that a task met an idle server.
  wait.loaded = wait.loaded || !record.in_flight;
  wait.stages = std::make_shared<const std::string>(record.stages.value_or("[]"));
  std::size_t& bytes = stage_bytes_[result];
  bytes += wait.stages->size();
  phase.waits.push_back(std::move(wait));
  if (phase.waits.size() <= (bytes > most_bytes ? fewest_turns : most_turns)) return;
  ++phase.halvings;
  std::erase_if(phase.waits,
                [&](const Wait& each) { return !is_sampled(each.id, phase.halvings); });
  bytes = 0;
  for (const Wait& each : phase.waits) bytes += each.stages ? each.stages->size() : 0;
}

void WaitLog::add_shares(std::int64_t result, std::optional<results::StageShares> shares) {
  by_result_[result].shares = std::move(shares);
}

std::vector<Phase> WaitLog::phases(const std::vector<ResultInfo>& results) const {
  std::vector<Phase> phases;
  for (const ResultInfo& info : results) {
    const auto found = by_result_.find(info.index);
    Phase& phase = phases.emplace_back(found == by_result_.end() ? Phase{} : found->second);
    phase.info = info;
    phase.failed >>= phase.halvings;
    if (phase.shares) std::erase_if(phase.waits, [](const Wait& wait) { return !wait.stages; });
    std::ranges::sort(phase.waits, {}, &Wait::began);
    for (Wait& wait : phase.waits) {
      // The first of several concurrent requests is joined by the others at once.
      // And a trace does not show whether its server was idle.
      wait.loaded =
          wait.loaded || info.conditions.virtual_users() > 1 || results::is_traced(info.conditions);
      if (wait.cache == CacheState::unknown && info.conditions.cache_share)
        wait.cached_tokens = *info.conditions.cache_share * wait.input_size;
    }
    add_metrics(phase);
  }
  mark_rests(phases);
  keep_what_users_wait_for(phases);
  return phases;
}

}  // namespace tokenpace::explain
