#include "loadgen/generator/schedule.h"

#include <algorithm>
#include <vector>

namespace tokenpace::loadgen {
namespace {

Duration median_with(std::deque<Duration>& recent, Duration latest) {
  constexpr std::size_t remembered = 31;
  recent.push_back(latest);
  if (recent.size() > remembered) recent.pop_front();
  std::vector<Duration> times(recent.begin(), recent.end());
  const auto middle = times.begin() + ((std::ssize(times) - 1) / 2);
  std::ranges::nth_element(times, middle);
  return *middle;
}

}  // namespace

ScheduleRule schedule_rule(const Budget& budget, Duration timeout, Duration interval,
                           std::uint64_t seed) {
  ScheduleRule rule{interval, timeout, timeout, timeout, seed};
  const auto lower = [](Duration& limit, double ms) { limit = std::min(limit, from_ms(ms)); };
  // A pause of ten tokens' time, and a second at least, puts a token rate in doubt.
  const auto pause_for = [](double token_ms) { return std::max(10 * token_ms, 1e3); };
  for (const auto& [metric, percentile, limit] : budget.clauses) {
    if (metric == Metric::total || metric == Metric::task) lower(rule.longest_reply, limit);
    if (metric == Metric::ttft || metric == Metric::ttfo) lower(rule.longest_silence, limit);
    if (metric == Metric::gap) lower(rule.longest_pause, limit);
    if (metric == Metric::tpot) lower(rule.longest_pause, pause_for(limit));
    if (metric == Metric::tps) lower(rule.longest_pause, pause_for(1e3 / limit));
  }
  rule.longest_pause = std::min(rule.longest_pause, rule.longest_silence);
  rule.from_budget = true;
  return rule;
}

Instant Schedule::next(std::span<const PendingRequest> open) const {
  if (!last_sent_) return {};
  // Until a reply has ended, a stall cannot be told from an engine that is slow.
  if (open.size() >= (usual_ ? rule_.most_open : 1)) return Instant::max();
  Instant due = std::max(interval_start_ + scaled(rule_.interval, place_),
                         *last_sent_ + scaled(usual_.value_or(0s), 1 + margin_));
  std::optional<Instant> first_late;
  for (const auto& [sent_at, last_token_at] : open) {
    const Instant late_at = std::min(
        last_token_at ? *last_token_at + rule_.longest_pause : sent_at + rule_.longest_silence,
        sent_at + rule_.longest_reply);
    // The budget is missed anyway, and sending beside each slow reply would only slow them all.
    if (usually_late_) due = std::max(due, sent_at + (3 * usual_.value_or(0s)));
    first_late = std::min(late_at, first_late.value_or(late_at));
    if (last_token_at) due = std::max(due, late_at);
  }
  return std::max(due, first_late.value_or(due));
}

void Schedule::sent(Instant at) {
  // Time that was lost is not made up, which would send a burst.
  interval_start_ =
      last_sent_ ? std::max(interval_start_ + rule_.interval, at) : at + rule_.interval;
  last_sent_ = at;
  place_ = random_.uniform();
  margin_ = random_.uniform() / 2;
}

void Schedule::answered(Duration took, Duration first_token) {
  usual_ = median_with(recent_, took);
  usually_late_ =
      median_with(recent_first_tokens_, first_token) > rule_.longest_silence && rule_.from_budget;
}

}  // namespace tokenpace::loadgen
