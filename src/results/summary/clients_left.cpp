#include "results/summary/clients_left.h"

#include <algorithm>
#include <cmath>

namespace tokenpace::results {

ClientsLeft::ClientsLeft(const std::deque<Sample>& samples, const Clause& clause)
    : clause_(clause) {
  if (std::ranges::count(samples, Status::cancelled, &Sample::status) == 0) return;
  for (const Sample& sample : samples) {
    const double value = value_of(sample, clause.metric);
    if (sample.status == Status::ok && !std::isnan(value)) ended_ms_.push_back(value);
  }
  std::ranges::sort(ended_ms_);
}

// With no request that lasted as long, it is certain.
double ClientsLeft::chance_of_a_miss(double stayed_ms) const {
  const auto longer_than = [&](double ms) {
    return static_cast<double>(ended_ms_.end() - std::ranges::upper_bound(ended_ms_, ms));
  };
  return (longer_than(clause_.limit) + 1) / (longer_than(stayed_ms) + 1);
}

Outcome ClientsLeft::next(const Sample& sample) {
  if (sample.status != Status::cancelled) return Outcome::left_out;
  const Metric metric = clause_.metric;
  const double seen = value_of(sample, metric);
  const bool of_a_first = metric == Metric::ttft || metric == Metric::ttfo;
  const bool still_open = metric == Metric::total || metric == Metric::task ||
                          (of_a_first && std::isnan(seen) && !sample.untimed);
  if (!still_open) {
    const bool was_over = (of_a_first || metric == Metric::gap) && seen > clause_.limit;
    return was_over ? Outcome::missed : Outcome::left_out;
  }
  if (sample.duration_ms > clause_.limit) return Outcome::missed;
  likely_misses_ += chance_of_a_miss(sample.duration_ms);
  if (likely_misses_ < 1) return Outcome::left_out;
  likely_misses_ -= 1;
  return Outcome::untimed;
}

}  // namespace tokenpace::results
