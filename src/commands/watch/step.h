#pragma once
// A probe or a calibration that is under way on a thread of its own.
#include <atomic>
#include <future>
#include <mutex>
#include <optional>

#include "commands/watch/probe_sender.h"
#include "results/alerts/monitor.h"

namespace tokenpace::watch {

class Step {
 public:
  // Starts the sender's next one.
  Step(ProbeSender& sender, ProbeSender::Options options, std::int64_t its_day,
       double its_set_aside_usd);

  bool wait_for(Duration timeout) const;  // true once it has ended
  ProbeSender::Outcome outcome();         // once, after that. Throws Error.
  // Nothing while it connects, or waits for the user's quota.
  [[nodiscard]] std::optional<results::OpenRequest> open_request() const;
  [[nodiscard]] bool overdue() const { return !counted.empty(); }
  void give_up() { given_up_ = true; }  // it ends as a timeout

  const WallTime at;
  const std::int64_t day;
  const double set_aside_usd;
  const bool calibrating;
  results::CountedMisses counted;

 private:
  Epoch epoch_;
  mutable std::mutex mutex_;
  std::optional<llm::CallProgress> progress_;
  std::atomic<bool> given_up_ = false;
  std::future<ProbeSender::Outcome>
      outcome_;  // last, so that it has ended before what it uses goes
};

}  // namespace tokenpace::watch
