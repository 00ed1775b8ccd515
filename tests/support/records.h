#pragma once
// Builds records for tests.

#include <cstdint>
#include <vector>

#include "results/summary/observations.h"

namespace tokenpace {

// A sound request: 500 tokens in, 101 out at 5 ms each, started `id` seconds into the run.
inline Record good_record(std::int64_t id, double ttft_ms = 100) {
  const WallTime start{std::chrono::seconds{1'700'000'000 + id}};
  return {.id = id,
          .scheduled_at = start,
          .started_at = start,
          .target = "t",
          .api = "openai-chat",
          .http_status = 200,
          .ttft_ms = ttft_ms,
          .ttfo_ms = ttft_ms,
          .total_ms = ttft_ms + 500,
          .tpot_ms = 5,
          .tps = 200,
          .max_gap_ms = 6,
          .duration_ms = ttft_ms + 500,
          .input_tokens = 500,
          .output_tokens = 101,
          .streamed_tokens = 101,
          .deliveries = 101,
          .position = id,
          .asked_input_tokens = 500,
          .asked_output_tokens = 101};
}

inline Record failed_record(std::int64_t id, std::int64_t http_status = 500) {
  const Record good = good_record(id);
  return {.id = id,
          .scheduled_at = good.scheduled_at,
          .started_at = good.started_at,
          .status = Status::http_error,
          .http_status = http_status,
          .error = "HTTP " + std::to_string(http_status),
          .duration_ms = 1,
          .position = id};
}

// `count` records, each made by `make(id)`.
results::Observations observe(std::int64_t count, auto make) {
  results::Observations observations;
  for (std::int64_t id = 0; id < count; ++id) observations.add(make(id));
  return observations;
}

inline results::Observations observe_good(std::int64_t count) {
  return observe(count, [](std::int64_t id) { return good_record(id); });
}

}  // namespace tokenpace
