#pragma once
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/record.h"

namespace tokenpace {

// What analysis needs of a record, small enough to keep millions. NaN is unknown.
struct Sample {
  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  double ttft_ms = unknown, ttfo_ms = unknown, total_ms = unknown;
  double tpot_ms = unknown, tps = unknown, max_gap_ms = unknown;
  double input_tokens = unknown, output_tokens = unknown, task_ms = unknown;
  WallTime started_at;
  float reasoning_tokens = 0;
  float rate_bias = 0;  // how much a first event of several tokens flatters `tps`
  float rtt_ms = std::numeric_limits<float>::quiet_NaN();
  float duration_ms = 0, send_lag_ms = 0, read_lag_ms = 0;
  float paced_ms = 0, cap_wait_ms = 0;
  std::int32_t asked_input_tokens = 0, asked_output_tokens = 0;  // 0 where none was asked for
  std::uint32_t round = 0;
  Status status = Status::ok;
  CacheState cache = CacheState::unknown;
  bool timing_uncertain = false;
  bool follow_up = false;  // a later step of a task
  bool repeated = false;
  bool wholly_cached = false;
  bool capped = false;
  bool tokens_estimated = false;
  bool counts_contradict = false;
  bool buffered = false;
  bool malformed = false;
  bool filtered = false;
};

// Requests that failed in the same way.
struct Failure {
  Status status = Status::http_error;
  std::optional<std::int64_t> http_status;
  std::string message;  // the first one's
  std::int64_t count = 0;
  std::int64_t first_id = 0;
  std::optional<QuotaHit> quota;
};

// What the requests that opened a connection spent on each step.
struct SetupCosts {
  std::vector<double> dns_ms, connect_ms, tls_ms;
};

// The measured requests of one result. Records may be added in any order.
class Observations {
 public:
  void add(const Record& record);
  // No more will come: takes in those that were waiting behind a missing one.
  void close();

  // In send order, up to the first request that has not ended.
  [[nodiscard]] const std::deque<Sample>& samples() const { return samples_; }
  // How many of them come before the first that was cancelled or lost. Those after it are no fair
  // sample, since the quick ones among them ended and the slow ones did not.
  [[nodiscard]] std::size_t judged() const;

  // These count every measured request that has ended.
  [[nodiscard]] std::int64_t requests() const { return requests_; }
  [[nodiscard]] std::int64_t succeeded() const { return succeeded_; }
  [[nodiscard]] std::int64_t failed() const;
  [[nodiscard]] std::vector<Failure> failures() const;  // most frequent first
  [[nodiscard]] bool met_quota() const;
  [[nodiscard]] Duration span() const;  // first start to last end, in each round
  [[nodiscard]] Duration mean_duration() const;
  [[nodiscard]] WallTime first_scheduled() const { return first_scheduled_; }  // warm-up included

  [[nodiscard]] const SetupCosts& setup() const { return setup_; }
  [[nodiscard]] std::int64_t over_http2() const { return over_http2_; }
  // Warm-up included. Nothing where no request's is known.
  [[nodiscard]] std::optional<double> cost_usd() const;

 private:
  std::int64_t next_position_ = 0;
  std::map<std::int64_t, std::optional<Sample>> waiting_;  // a warm-up request leaves no sample
  std::deque<Sample> samples_;
  std::optional<std::size_t> unbroken_;
  std::vector<Failure> failures_;
  std::int64_t requests_ = 0;
  std::int64_t succeeded_ = 0;
  double duration_sum_ms_ = 0;
  WallTime first_scheduled_ = WallTime::max();
  SetupCosts setup_;
  std::int64_t over_http2_ = 0;
  std::optional<double> picodollars_;  // whole, so that the order of adding cannot matter
};

}  // namespace tokenpace
