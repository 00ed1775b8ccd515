#include "results/summary/sample.h"

#include "model/api.h"

namespace tokenpace::results {

bool has_not_finished(const Record& record) {
  return record.api == task_api && record.status == Status::ok &&
         record.finish_reason == unfinished_reason;
}

Sample sample_of(const Record& record) {
  const auto or_zero = [](std::optional<double> ms) { return std::optional(ms.value_or(0)); };
  return {.started_at = record.started_at,
          .ttft_ms = record.ttft_ms,
          .ttfo_ms = record.ttfo_ms,
          .total_ms = record.total_ms,
          .max_gap_ms = record.max_gap_ms,
          .task_ms = record.task_ms,
          .stall_ms = record.stall_ms,
          .tpot_ms = record.tpot_ms,
          .tps = record.tps,
          .input_tokens = record.input_tokens,
          .output_tokens = record.output_tokens,
          .rtt_ms = record.rtt_ms,
          .duration_ms = or_zero(record.duration_ms),
          .send_lag_ms = or_zero(record.send_lag_ms),
          .read_lag_ms = or_zero(record.read_lag_ms),
          .cap_wait_ms = or_zero(record.cap_wait_ms),
          .status = record.status,
          .cache = record.cache,
          .timing_uncertain = record.timing_uncertain,
          .untimed = record.untimed.value_or(false),
          .unfinished = has_not_finished(record),
          .follow_up = record.step > 0};
}

}  // namespace tokenpace::results
