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
  double input_tokens = unknown, output_tokens = unknown;
  WallTime started_at;
  float reasoning_tokens = 0;
  float rate_bias = 0;  // how much a first event of several tokens flatters `tps`
  float rtt_ms = std::numeric_limits<float>::quiet_NaN();
  float duration_ms = 0, send_lag_ms = 0, read_lag_ms = 0;
  Status status = Status::ok;
  bool timing_uncertain = false;
  bool cache_hit = false;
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
};

// The measured requests of one result. Records may be added in any order.
class Observations {
 public:
  explicit Observations(std::int64_t first_id = 0) : next_id_(first_id) {}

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
  [[nodiscard]] Duration span() const;                  // first start to last end
  [[nodiscard]] Duration mean_duration() const;
  [[nodiscard]] WallTime first_scheduled() const { return first_scheduled_; }  // warm-up included

 private:
  std::int64_t next_id_;
  std::map<std::int64_t, std::optional<Sample>> waiting_;  // a warm-up request leaves no sample
  std::deque<Sample> samples_;
  std::optional<std::size_t> unbroken_;
  std::vector<Failure> failures_;
  std::int64_t requests_ = 0;
  std::int64_t succeeded_ = 0;
  double duration_sum_ms_ = 0;
  WallTime first_scheduled_ = WallTime::max();
  WallTime first_start_ = WallTime::max();
  WallTime last_end_ = WallTime::min();
};

}  // namespace tokenpace
