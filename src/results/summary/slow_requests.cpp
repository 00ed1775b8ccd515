#include "results/summary/slow_requests.h"

#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "results/summary/distribution.h"
#include "results/summary/verdict.h"
#include "stats/ratio.h"
#include "stats/tails.h"

namespace tokenpace::results {
namespace {

class RequestTimes {
 public:
  RequestTimes(const Observations& observations, Metric metric)
      : times_(values_of(observations.samples(),
                         [metric](const Sample& sample) { return time_of(sample, metric); })),
        // An imported request may have no duration.
        busy_ms_(std::max(observations.busy_ms(), std::reduce(times_.begin(), times_.end()))),
        median_(stats::median(times_).value_or(0)) {}

  [[nodiscard]] double median() const { return median_; }

  [[nodiscard]] std::vector<bool> over(double limit_ms) const {
    return map_to_vector(times_, [&](double ms) { return ms > limit_ms; });
  }

  [[nodiscard]] SlowRequests::Side tally(double limit_ms) const {
    SlowRequests::Side side{.of = std::ssize(times_)};
    for (const double ms : times_) {
      if (ms <= limit_ms) continue;
      ++side.slow;
      side.time_share += (ms - median_) / busy_ms_;
    }
    return side;
  }

 private:
  static double time_of(const Sample& sample, Metric metric) {
    const double value = value_of(sample, metric);
    if (sample.unfinished) return sample.duration_ms;
    if (sample.status == Status::ok) return value;
    if (sample.status != Status::timeout || metric == Metric::gap || metric == Metric::task ||
        metric == Metric::stall)
      return Sample::unknown;
    return metric == Metric::total || std::isnan(value) ? sample.duration_ms : value;
  }

  std::vector<double> times_;
  double busy_ms_, median_;
};

// For each request, did it take half as long again as most?
std::vector<bool> held_up(const Observations& observations) {
  const std::vector<double> times = values_of(
      observations.samples(), [](const Sample& sample) -> double { return sample.duration_ms; });
  const double limit_ms = (1.5 * stats::median(times).value_or(0)) + least_delay_ms;
  return map_to_vector(times, [&](double ms) { return ms > limit_ms; });
}

bool is_followed(const Observations& first, const Observations& second) {
  constexpr double significance = 0.001;
  const std::vector<bool> leads = held_up(first);
  const std::vector<bool> follows = held_up(second);
  double stalls = 0;
  double followed = 0;
  for (std::size_t i = 0, next = 0; i < leads.size(); ++i) {
    while (next < follows.size() &&
           second.samples()[next].started_at < first.samples()[i].started_at)
      ++next;
    if (!leads[i] || next == follows.size()) continue;
    ++stalls;
    followed += follows[next] ? 1 : 0;
  }
  return followed > 0 &&
         stats::chance_of_at_least(followed, stalls, stats::share_of(follows)) < significance;
}

}  // namespace

bool stalls_follow_each_other(const Observations& one, const Observations& other) {
  return is_followed(one, other) || is_followed(other, one);
}

std::vector<SlowRequests> count_slow_requests(const Observations& before, const Observations& after,
                                              Metric metric, double margin) {
  const RequestTimes a(before, metric);
  const RequestTimes b(after, metric);
  // Speech seldom stalls at all, and no ratio can show that it has begun to.
  const bool from_nothing = metric == Metric::stall && a.median() == 0;
  if (!from_nothing && (a.median() == 0 || b.median() == 0)) return {};
  const double median = from_nothing ? 0 : std::max(a.median(), b.median());
  std::vector<SlowRequests> counts;
  for (const double multiple : slow_multiples) {
    const double limit_ms = std::max(multiple * median, median + least_delay_ms);
    SlowRequests count{metric, limit_ms, a.tally(limit_ms), b.tally(limit_ms)};
    if (count.before.slow + count.after.slow == 0) continue;
    const std::vector<bool> earlier = a.over(limit_ms);
    const std::vector<bool> later = b.over(limit_ms * (1 + margin));
    count.chance = stats::chance_of_excess(earlier, later);
    count.rise = stats::share_of(later) - stats::share_of(earlier);
    counts.push_back(count);
  }
  return counts;
}

}  // namespace tokenpace::results
