#pragma once
// Collects the records of one result into samples and counts.
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.h"
#include "results/summary/reply_counts.h"
#include "results/summary/sample.h"
#include "results/summary/slowest.h"
#include "results/summary/stage_shares.h"

namespace tokenpace::results {

// Requests that failed in the same way.
struct Failure {
  Status status = Status::http_error;
  std::optional<std::int64_t> http_status;
  std::string message;  // the first one's
  std::int64_t count = 0;
  std::int64_t first_id = 0;
  std::optional<QuotaHit> quota;
  bool over_own_limit = false;       // so no budget counts them
  std::optional<std::string> stage;  // of a turn or a task
};

// What the requests that opened a connection spent on each step.
struct SetupCosts {
  std::deque<Millis> dns_ms, connect_ms, tls_ms;
};

struct Place {
  std::int64_t round = 0;
  bool fair = true;       // as in Sample
  bool past_gap = false;  // an earlier record is missing
  bool over_own_limit = false;
};

// Is a `QuotaHit::rate` in this result its sender's own doing, which no budget counts? That is a
// watch's quota, or the gateway's limit on a key. A target's 429 to the gateway does count, since
// the client that met it had kept to its limits.
bool refusals_are_own(const Conditions& conditions);

// Follows the records of one result in the order they were sent.
class SendOrder {
 public:
  SendOrder() = default;
  // A watch's probes, and a gateway's clients, do not depend on how the last one went.
  explicit SendOrder(const Conditions& conditions)
      : independent_(conditions.continuous()), own_limits_(refusals_are_own(conditions)) {}

  Place place(std::int64_t position, std::int64_t round, Status status);
  Place place(const Record& record);
  [[nodiscard]] std::int64_t next_position() const { return next_position_; }

 private:
  bool independent_ = false, own_limits_ = false;
  bool broken_ = false, gap_ = false;
  std::int64_t next_position_ = 0;
};

// The measured requests of one result.
class Observations {
 public:
  // The fields of a record that it reads.
  static std::vector<std::string_view> fields();

  void add(const Record& record);  // in any order
  // No more will come: takes in those that were waiting behind a missing one.
  void close();
  void append(const Record& record, Place place);  // in place of both, for records in send order

  // The worst that can come of its unfinished tasks, and of `more` such. It changes only samples().
  void count_unfinished_as_slowest(std::int64_t more, double longest_of_more_ms);

  // In send order, up to the first request that has not ended.
  [[nodiscard]] const std::deque<Sample>& samples() const { return samples_; }
  [[nodiscard]] std::size_t judged() const { return judged_; }  // how many of them are fair

  // The stall probes, likewise, and the place among the samples of the first that followed them.
  [[nodiscard]] const std::deque<Sample>& probes() const { return probes_; }
  [[nodiscard]] std::size_t resumed_at() const { return resumed_at_; }

  [[nodiscard]] bool past_gap() const { return past_gap_; }  // is any of them?

  // These count every measured request that has ended.
  [[nodiscard]] std::int64_t requests() const { return requests_; }
  [[nodiscard]] std::int64_t succeeded() const { return succeeded_; }
  [[nodiscard]] std::int64_t unfinished() const { return unfinished_; }
  [[nodiscard]] std::int64_t failed() const;
  [[nodiscard]] std::vector<Failure> failures() const;  // most frequent first
  [[nodiscard]] bool met_quota() const;
  [[nodiscard]] std::int64_t over_own_limit() const;  // how many of the failed
  // Covered by its rounds from that sample on, each from first start to last end.
  [[nodiscard]] Duration span(std::size_t from = 0) const;
  [[nodiscard]] Duration period() const;  // from the first start to the last end, pauses included
  [[nodiscard]] Duration mean_duration() const;
  [[nodiscard]] double busy_ms() const { return busy_ms_; }
  [[nodiscard]] double paced_ms() const { return paced_ms_; }
  [[nodiscard]] WallTime first_scheduled() const { return first_scheduled_; }  // warm-up included
  [[nodiscard]] const SetupCosts& setup() const { return setup_; }
  [[nodiscard]] const ReplyCounts& replies() const { return replies_; }
  [[nodiscard]] const Slowest& slowest() const { return slowest_; }
  [[nodiscard]] const StageLog& stages() const { return stages_; }
  [[nodiscard]] std::int64_t over_http2() const { return over_http2_; }
  // Warm-up included. Nothing where no request's is known.
  [[nodiscard]] std::optional<double> cost_usd() const;
  // Replies that have no cost because they reported no usage.
  [[nodiscard]] std::int64_t uncosted() const { return uncosted_; }

 private:
  struct Waiting {
    Sample sample;
    std::int64_t round = 0;
    bool warmup = false, probe = false;
  };
  void count(const Record& record, bool over_own_limit = false);
  void keep(Sample sample, Place place);
  void keep_probe(Sample sample, Place place);
  void take_next();

  SendOrder order_;
  std::map<std::int64_t, Waiting> waiting_;
  std::deque<Sample> samples_, probes_;
  std::size_t judged_ = 0, resumed_at_ = 0;
  bool past_gap_ = false;
  std::optional<std::int64_t> round_;
  std::vector<Failure> failures_;
  std::int64_t requests_ = 0;
  std::int64_t succeeded_ = 0, unfinished_ = 0;
  double busy_ms_ = 0, paced_ms_ = 0;
  WallTime first_scheduled_ = WallTime::max();
  SetupCosts setup_;
  ReplyCounts replies_;
  Slowest slowest_;
  StageLog stages_;
  std::int64_t over_http2_ = 0;
  std::optional<double> picodollars_;  // whole, so that the order of adding cannot matter
  std::int64_t uncosted_ = 0;
};

}  // namespace tokenpace::results
