#pragma once
// A synthetic record, with every field that a hosted provider would fill.
#include <fmt/format.h>

#include <cmath>

#include "base/random.h"
#include "base/units.h"
#include "model/record.h"

namespace tokenpace {

inline double noisy(double median, double sigma, Random& random) {
  return to_ms(from_ms(median * std::exp(sigma * random.normal())));
}

inline Record record_at(WallTime at, Random& random) {
  const std::int64_t input = std::llround(noisy(1'000, 1, random)) + 10;
  const std::int64_t output = std::llround(noisy(200, 0.4, random)) + 2;
  const std::int64_t cached = random.chance(0.4) ? input * 9 / 10 : 0;
  const double ttft = noisy(120 + (0.08 * static_cast<double>(input - cached)), 0.3, random);
  const double total = ttft + noisy(8.0 * static_cast<double>(output), 0.15, random);
  const double tpot = (total - ttft) / static_cast<double>(output - 1);
  Record record{.scheduled_at = at,
                .started_at = at,
                .in_flight = random.next() % 16,
                .target = "small",
                .model = "small-2026-06-01",
                .region = "eu-west",
                .api = "openai-chat",
                .http_status = 200,
                .duration_ms = total + 0.2,
                .connection = ConnectionUse::reused,
                .rtt_ms = noisy(12, 0.1, random),
                .send_lag_ms = noisy(0.05, 0.5, random),
                .asked_input_tokens = input,
                .asked_output_tokens = output,
                .http_version = "2"};
  if (random.chance(0.005)) {
    record.status = Status::http_error;
    record.http_status = 503;
    record.error = "HTTP 503: The server is overloaded.";
    return record;
  }
  if (random.chance(0.02)) {
    record.connection = ConnectionUse::opened;
    record.dns_ms = noisy(2, 0.5, random);
    record.connect_ms = noisy(12, 0.1, random);
    record.tls_ms = noisy(25, 0.1, random);
  }
  record.response_id = fmt::format("chatcmpl-{:016x}{:013x}", random.next(), random.next() >> 12U);
  record.ttft_ms = ttft;
  record.ttfo_ms = ttft + noisy(8, 0.2, random);
  record.total_ms = total;
  record.tpot_ms = to_millionths(tpot);
  record.tps = to_millionths(1e3 / tpot);
  record.max_gap_ms = noisy(40, 0.6, random);
  record.input_tokens = input;
  record.cached_tokens = cached;
  record.output_tokens = record.streamed_tokens = record.deliveries = output;
  record.reasoning_tokens = 0;
  record.cache = cache_state(input, cached);
  record.read_lag_ms = noisy(0.1, 0.5, random);
  record.cost_usd =
      ((0.15 * static_cast<double>(input)) + (0.6 * static_cast<double>(output))) / 1e6;
  record.finish_reason = "stop";
  return record;
}

}  // namespace tokenpace
