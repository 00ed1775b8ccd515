#include "results/summary/stalls.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "results/summary/verdict.h"
#include "stats/moments.h"
#include "stats/percentile.h"

namespace tokenpace::results {
namespace {

// A part of one request in which the server may have stood still. Times are in milliseconds.
struct LongWait {
  double from = 0, to = 0;
  double silence = 0;   // how long it stood still, somewhere between the two
  double excess = 0;    // for how much of that a new request would have missed the clause
  bool certain = true;  // that it would have: not for a pause in a stream
};

class StallFinder {
 public:
  StallFinder(const std::deque<Sample>& samples, const Clause& clause, const Conditions& conditions)
      : samples_(samples),
        clause_(clause),
        conditions_(conditions),
        of_first_(clause.metric == Metric::ttft || clause.metric == Metric::ttfo),
        of_whole_(clause.metric == Metric::total || clause.metric == Metric::task) {}

  Stalls find() {
    const auto waited_long = [&](const Sample& sample) { return wait_of(sample).has_value(); };
    if (std::ranges::none_of(samples_, waited_long) || !learn_usual_pace()) return {};

    std::vector<std::pair<LongWait, double>> stalled;
    const Sample* last_of_round = nullptr;
    for (std::size_t i = samples_.size(); i-- > 0;) {
      const Sample& sample = samples_[i];
      if (last_of_round == nullptr && sample.fair) last_of_round = &sample;
      const std::optional<LongWait> wait = wait_of(sample);
      // A request that missed stands for a wait as long as the time between two.
      if (wait && (wait->silence > spacing_ms_ || !misses(sample, clause_)) &&
          !others_were_answered(*wait, *last_of_round))
        stalled.emplace_back(*wait, hidden_by(*wait, i));
      if (sample.opens_round) last_of_round = nullptr;
    }
    std::ranges::sort(stalled, {}, [](const auto& each) { return each.first.from; });

    Stalls stalls;
    for (auto each = stalled.begin(); each != stalled.end();) {
      const auto first = each;
      double misses = 0;
      for (double until = HUGE_VAL; each != stalled.end() && each->first.from < until; ++each) {
        const auto& [wait, hidden] = *each;
        until = each == first ? wait.to : std::max(until, wait.to);
        stalls.longest_ms = std::max(stalls.longest_ms, wait.silence);
        stalls.hidden_misses += hidden;
        misses += hidden + (wait.certain ? 1 : 0);
      }
      ++stalls.count;
      // A pause in a stream has no known place, so two of them need not have come together.
      if (std::count_if(first, each, [](const auto& one) { return one.first.certain; }) < 2)
        continue;
      ++stalls.shared;
      stalls.shared_misses += misses;
    }
    return stalls;
  }

 private:
  [[nodiscard]] double start_of(const Sample& sample) const {
    return to_ms(sample.started_at - samples_.front().started_at);
  }

  // A caller waits only from the end of their speech.
  [[nodiscard]] double wait_start_of(const Sample& sample) const {
    const bool spoke = in_speech_ && sample.status == Status::ok;
    return start_of(sample) + (spoke ? sample.duration_ms - sample.total_ms : 0);
  }

  [[nodiscard]] std::optional<LongWait> wait_of(const Sample& sample) const {
    if (!sample.fair) return std::nullopt;
    const double limit = of_first_ || of_whole_ ? clause_.limit : 0;
    const double value = value_of(sample, clause_.metric);
    const bool slow = limit > 0 && value > limit;
    // Whether a request that came during a pause would have streamed slowly too is not known.
    const bool paused = of_first_ ? sample.max_gap_ms > limit
                                  : !of_whole_ && sample.max_gap_ms > 0 && misses(sample, clause_);
    if (sample.status == Status::ok && !slow && !paused) return std::nullopt;

    const double start = wait_start_of(sample);
    const double end = start_of(sample) + sample.duration_ms;
    if (sample.status != Status::ok)
      return LongWait{start, end, end - start, std::max(end - start - limit, 0.0)};
    if (of_whole_) return LongWait{end - value, end, value - usual_wait_ms_, value - limit};
    if (slow) return LongWait{start, start + value, value, value - limit};
    const double gap = sample.max_gap_ms;
    return LongWait{start + sample.ttft_ms, end, gap, gap - limit, false};
  }

  // False where no request met the clause, which then fails without any help.
  bool learn_usual_pace() {
    stats::Moments times;
    stats::Moments speech;
    std::vector<double> gaps;
    for (const Sample* before = nullptr; const Sample& sample : samples_) {
      if (conditions_.scheduled && before != nullptr)
        gaps.push_back(to_ms(sample.started_at - before->started_at));
      before = &sample;
      if (!sample.fair || misses(sample, clause_)) continue;
      answered_at_.push_back(wait_start_of(sample) + sample.ttft_ms.or_zero());
      const double took = clause_.metric == Metric::task ? sample.task_ms : sample.duration_ms;
      if (!std::isnan(took)) times.add(took);
      if (clause_.metric != Metric::task) speech.add(wait_start_of(sample) - start_of(sample));
    }
    std::ranges::sort(answered_at_);
    usual_wait_ms_ = times.mean - speech.mean;
    const double pause_ms =
        clause_.metric == Metric::task
            ? 0
            : conditions_.think_time_ms.value_or(conditions_.tool_time_ms.value_or(0));
    spacing_ms_ = stats::median(std::move(gaps))
                      .value_or(times.mean + pause_ms + conditions_.idle_ms.value_or(0));
    return times.n > 0 && spacing_ms_ > 0;
  }

  // Then the request was slow on its own. A stall may begin just after it was sent, hence the 95%.
  [[nodiscard]] bool others_were_answered(const LongWait& wait, const Sample& last_of_round) const {
    // Once sending has ended, silence says nothing.
    const double last_sent = start_of(last_of_round);
    if (last_sent > wait.from && last_sent + last_of_round.duration_ms < wait.to &&
        !wait_of(last_of_round))
      return true;
    const double stall = 0.95 * wait.silence;
    for (double at = wait.from; at + stall <= wait.to;) {
      const auto beyond = std::ranges::upper_bound(answered_at_, at + stall);
      if (beyond == answered_at_.begin() || *std::prev(beyond) <= at) return false;
      at = *std::prev(beyond);
    }
    return true;
  }

  // A schedule hides only the time for which it was held back, beyond its own uneven steps.
  [[nodiscard]] double hidden_by(const LongWait& wait, std::size_t place) const {
    double hidden = (wait.excess / spacing_ms_) - (misses(samples_[place], clause_) ? 0.5 : 0);
    if (conditions_.scheduled && place + 1 < samples_.size()) {
      const double until_next = start_of(samples_[place + 1]) - start_of(samples_[place]);
      hidden = std::min(hidden, (until_next / spacing_ms_) - 1.5);
    }
    return std::max(hidden, 0.0);
  }

  const std::deque<Sample>& samples_;
  const Clause& clause_;
  const Conditions& conditions_;
  bool of_first_, of_whole_;
  bool in_speech_ = conditions_.operation() == Operation::realtime;
  double usual_wait_ms_ = 0;         // for a whole reply, or task, that met the clause
  double spacing_ms_ = 0;            // between two requests of one virtual user
  std::vector<double> answered_at_;  // the first tokens of the requests that met it
};

}  // namespace

Stalls find_stalls(const std::deque<Sample>& samples, const Clause& clause,
                   const Conditions& conditions) {
  if (conditions.open_loop() || conditions.continuous() || conditions.undated) return {};
  return StallFinder(samples, clause, conditions).find();
}

}  // namespace tokenpace::results
