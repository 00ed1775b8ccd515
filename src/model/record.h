#pragma once
// The record that every request leaves, and its list of fields.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <algorithm>
#include "base/clock.h"
#include "base/text.h"
#include "model/billing.h"
#include "model/timeline.h"

namespace tokenpace::inline model {

enum class Status : std::uint8_t {
  ok,
  http_error,
  rate_limited,
  stream_error,
  truncated,
  empty,
  timeout,
  connect_error,
  protocol_error,
  cancelled,
};
constexpr std::array<std::string_view, 10> names_of(Status /*tag*/) {
  return {"ok",    "http_error", "rate_limited",  "stream_error",   "truncated",
          "empty", "timeout",    "connect_error", "protocol_error", "cancelled"};
}

enum class CacheState : std::uint8_t { unknown, hit, miss };
constexpr std::array<std::string_view, 3> names_of(CacheState /*tag*/) {
  return {"unknown", "hit", "miss"};
}

constexpr CacheState cache_state(std::optional<std::int64_t> input_tokens,
                                 std::optional<std::int64_t> cached_tokens) {
  constexpr std::int64_t fewest_for_a_hit = 65;
  if (!cached_tokens || !input_tokens) return CacheState::unknown;
  const bool hit = *cached_tokens * 2 > *input_tokens && *cached_tokens >= fewest_for_a_hit;
  return hit ? CacheState::hit : CacheState::miss;
}

enum class ConnectionUse : std::uint8_t { opened, reused };
constexpr std::array<std::string_view, 2> names_of(ConnectionUse /*tag*/) {
  return {"new", "reused"};
}

// A refusal that the user's own quota caused.
enum class QuotaHit : std::uint8_t { rate, exhausted };
constexpr std::array<std::string_view, 2> names_of(QuotaHit /*tag*/) {
  return {"rate", "exhausted"};
}

// One request, however it ended. docs/reference/output.md describes the fields. What all the
// requests of a result share (run, source, conditions, tags) is in Run and ResultInfo.
struct Record {
  std::int64_t result = 0;
  std::int64_t id = 0;
  bool warmup = false;
  WallTime scheduled_at;
  WallTime started_at;
  std::optional<std::int64_t> in_flight;

  std::string target;
  std::optional<std::string> model, region;
  std::string api;
  std::optional<std::string> response_id;

  Status status = Status::ok;
  std::optional<std::int64_t> http_status;
  std::optional<std::string> error;

  std::optional<double> ttft_ms, ttfo_ms, total_ms, tpot_ms, tps, max_gap_ms;
  std::optional<double> duration_ms;

  std::optional<std::int64_t> input_tokens, cached_tokens, output_tokens, reasoning_tokens;
  bool tokens_estimated = false;
  std::optional<std::int64_t> streamed_tokens, deliveries;
  std::int64_t malformed_events = 0;

  CacheState cache = CacheState::unknown;
  std::optional<ConnectionUse> connection;
  bool redialed = false;
  std::optional<double> dns_ms, connect_ms, tls_ms, rtt_ms, send_lag_ms, read_lag_ms;
  std::optional<double> server_queue_ms, server_prefill_ms, server_load_ms, server_decode_ms;
  bool timing_uncertain = false;

  std::optional<double> cost_usd;
  std::optional<std::string> finish_reason;

  std::int64_t position = 0;  // in its result's send order
  std::int64_t round = 0;     // of its result, where targets take turns
  std::optional<std::int64_t> cache_write_tokens;
  std::optional<std::int64_t> asked_input_tokens, asked_output_tokens;
  std::optional<std::string> http_version;
  std::optional<double> cap_wait_ms, paced_ms;
  std::optional<QuotaHit> quota;
  std::optional<std::int64_t> prompt;  // its place in the user's file
  bool repeated = false;
  std::optional<std::int64_t> task, step;
  std::optional<double> task_ms;
  std::optional<bool> correct;          // as graded, for a case of an evaluation
  std::optional<std::string> timeline;  // `marks` as text, where they were worth keeping

  // Of a request that came through the gateway.
  std::optional<double> gateway_queue_ms;
  std::optional<std::int64_t> attempts;
  std::optional<bool> hedged;
  std::optional<double> attempt_began_ms;  // of the attempt that answered, from the request's start
  std::optional<std::string> tried;        // the others, and how each ended
  std::optional<double> predicted_ms, predicted_p95_ms;
  std::optional<std::string> tenant, priority, trace_id;
  std::optional<std::string> spans;         // the app's own, as in model/annotations.h
  std::optional<std::string> request_tags;  // "k=v,k=v"
  std::optional<std::int64_t> request_bytes;
  std::optional<std::string> applied, response_cache;  // as in the reply's headers
  std::optional<double> saved_ms, saved_usd, complexity;
  std::optional<std::string> prefix_break, prefill_target;

  std::optional<std::int64_t> rank;  // of the process that sent it, in a run from several

  // Of sound. `stall_ms` is the time for which a player would have run dry.
  std::optional<double> stall_ms, leading_silence_ms, input_audio_ms, output_audio_ms;
  std::optional<std::int64_t> input_characters;  // of text to be spoken
  std::optional<std::int64_t> batch_size;        // texts embedded, or documents ranked

  std::optional<std::string> stages;  // of a turn or a task, as in model/stage.h
  std::optional<std::string> failed_stage;
  std::optional<std::string> tools;  // the names of those that the reply called, with commas
  std::optional<bool> untimed;       // some of the user's wait for it could not be timed

  std::optional<std::string> request_id;  // as in the gateway's reply
  std::optional<std::string> effects;     // of each technique, as in model/technique.h
  std::optional<double> charged_usd;      // to its key, as an estimate, where its cost is unknown
  std::optional<std::string> request_hash, prefix_hashes;  // as in model/sharing.h
  // The route whose trial it was in, on which side, and in which group of conversations.
  std::optional<std::string> trial, trial_arm;
  std::optional<std::int64_t> trial_group;
  // Of the gateway's own call to a reference: whose answer that checked, and how they compared.
  std::optional<std::string> checked;
  std::optional<bool> agreed;

  // These are never stored.
  std::string answer;  // held until it is graded
  // Where `error` quotes the server: the same without its words, and once that has taken its
  // place, the original. See llm/client/redaction.h.
  std::optional<std::string> safe_error, original_error;
  std::vector<TokenMark> marks;
  Billing billing;
  bool withdrawn = false;  // it stands for the removal of the record with its result and id

  bool operator==(const Record&) const = default;

  // Append new fields at the end: this is the order of CSV columns.
  static void fields(auto& self, auto&& visit) {
    visit("result", self.result);
    visit("id", self.id);
    visit("warmup", self.warmup);
    visit("scheduled_at", self.scheduled_at);
    visit("started_at", self.started_at);
    visit("in_flight", self.in_flight);
    visit("target", self.target);
    visit("model", self.model);
    visit("region", self.region);
    visit("api", self.api);
    visit("response_id", self.response_id);
    visit("status", self.status);
    visit("http_status", self.http_status);
    visit("error", self.error);
    visit("ttft_ms", self.ttft_ms);
    visit("ttfo_ms", self.ttfo_ms);
    visit("total_ms", self.total_ms);
    visit("tpot_ms", self.tpot_ms);
    visit("tps", self.tps);
    visit("max_gap_ms", self.max_gap_ms);
    visit("duration_ms", self.duration_ms);
    visit("input_tokens", self.input_tokens);
    visit("cached_tokens", self.cached_tokens);
    visit("output_tokens", self.output_tokens);
    visit("reasoning_tokens", self.reasoning_tokens);
    visit("tokens_estimated", self.tokens_estimated);
    visit("streamed_tokens", self.streamed_tokens);
    visit("deliveries", self.deliveries);
    visit("malformed_events", self.malformed_events);
    visit("cache", self.cache);
    visit("connection", self.connection);
    visit("redialed", self.redialed);
    visit("dns_ms", self.dns_ms);
    visit("connect_ms", self.connect_ms);
    visit("tls_ms", self.tls_ms);
    visit("rtt_ms", self.rtt_ms);
    visit("send_lag_ms", self.send_lag_ms);
    visit("read_lag_ms", self.read_lag_ms);
    visit("server_queue_ms", self.server_queue_ms);
    visit("server_prefill_ms", self.server_prefill_ms);
    visit("server_load_ms", self.server_load_ms);
    visit("server_decode_ms", self.server_decode_ms);
    visit("timing_uncertain", self.timing_uncertain);
    visit("cost_usd", self.cost_usd);
    visit("finish_reason", self.finish_reason);
    visit("position", self.position);
    visit("round", self.round);
    visit("cache_write_tokens", self.cache_write_tokens);
    visit("asked_input_tokens", self.asked_input_tokens);
    visit("asked_output_tokens", self.asked_output_tokens);
    visit("http_version", self.http_version);
    visit("cap_wait_ms", self.cap_wait_ms);
    visit("paced_ms", self.paced_ms);
    visit("quota", self.quota);
    visit("prompt", self.prompt);
    visit("repeated", self.repeated);
    visit("task", self.task);
    visit("step", self.step);
    visit("task_ms", self.task_ms);
    visit("correct", self.correct);
    visit("timeline", self.timeline);
    visit("gateway_queue_ms", self.gateway_queue_ms);
    visit("attempts", self.attempts);
    visit("hedged", self.hedged);
    visit("attempt_began_ms", self.attempt_began_ms);
    visit("tried", self.tried);
    visit("predicted_ms", self.predicted_ms);
    visit("predicted_p95_ms", self.predicted_p95_ms);
    visit("tenant", self.tenant);
    visit("priority", self.priority);
    visit("trace_id", self.trace_id);
    visit("spans", self.spans);
    visit("request_tags", self.request_tags);
    visit("request_bytes", self.request_bytes);
    visit("applied", self.applied);
    visit("response_cache", self.response_cache);
    visit("saved_ms", self.saved_ms);
    visit("saved_usd", self.saved_usd);
    visit("complexity", self.complexity);
    visit("prefix_break", self.prefix_break);
    visit("prefill_target", self.prefill_target);
    visit("rank", self.rank);
    visit("stall_ms", self.stall_ms);
    visit("leading_silence_ms", self.leading_silence_ms);
    visit("input_audio_ms", self.input_audio_ms);
    visit("output_audio_ms", self.output_audio_ms);
    visit("input_characters", self.input_characters);
    visit("batch_size", self.batch_size);
    visit("stages", self.stages);
    visit("failed_stage", self.failed_stage);
    visit("tools", self.tools);
    visit("untimed", self.untimed);
    visit("request_id", self.request_id);
    visit("effects", self.effects);
    visit("charged_usd", self.charged_usd);
    visit("request_hash", self.request_hash);
    visit("prefix_hashes", self.prefix_hashes);
    visit("trial", self.trial);
    visit("trial_arm", self.trial_arm);
    visit("trial_group", self.trial_group);
    visit("checked", self.checked);
    visit("agreed", self.agreed);
  }
};

inline bool ended_as(const Record& record, std::initializer_list<std::string_view> reasons) {
  return record.finish_reason && std::ranges::any_of(reasons, [&](std::string_view reason) {
           return equals_ignoring_case(*record.finish_reason, reason);
         });
}

inline bool hit_its_cap(const Record& record) {
  return ended_as(record, {"length", "max_tokens", "max_output_tokens"});
}

}  // namespace tokenpace::inline model
