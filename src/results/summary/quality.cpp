#include "results/summary/quality.h"

#include <algorithm>

#include "stats/tails.h"

namespace tokenpace::results {

std::int64_t Quality::right() const {
  return std::ranges::count_if(grades, [](const auto& grade) { return grade.second; });
}

stats::Interval Quality::interval() const {
  if (grades.empty()) return {};
  return stats::share_interval(static_cast<double>(right()), static_cast<double>(grades.size()));
}

Verdict quality_verdict(std::int64_t right, std::int64_t graded, double least) {
  constexpr double risk = 0.05;
  if (least <= 0) return Verdict::pass;
  const stats::Interval bounds =
      stats::share_interval(static_cast<double>(right), static_cast<double>(graded), risk);
  if (bounds.high < least) return Verdict::fail;
  return bounds.low >= least ? Verdict::pass : Verdict::undecided;
}

// Cases may be sorted by difficulty, so those not graded could have gone either way.
Verdict quality_verdict(const Quality& quality, double least) {
  if (quality.grades.empty()) return quality.value >= least ? Verdict::pass : Verdict::fail;
  const std::int64_t ungraded = quality.cases - std::ssize(quality.grades);
  if (quality_verdict(quality.right() + ungraded, quality.cases, least) == Verdict::fail)
    return Verdict::fail;
  return quality_verdict(quality.right(), quality.cases, least) == Verdict::pass
             ? Verdict::pass
             : Verdict::undecided;
}

bool differ_clearly(const Quality& a, const Quality& b) {
  if (a.grades.empty() || b.grades.empty()) return a.value != b.value;
  double only_a = 0;
  double only_b = 0;
  for (const auto& [index, right] : a.grades) {
    const auto other = b.grades.find(index);
    if (other != b.grades.end() && other->second != right) ++(right ? only_a : only_b);
  }
  return stats::chance_of_at_least(std::max(only_a, only_b), only_a + only_b, 0.5) <= 0.025;
}

}  // namespace tokenpace::results
