#pragma once
// Compares the two arms of a trial. docs/design/trials.md gives the method.
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/record.h"
#include "results/summary/verdict.h"
#include "stats/percentile.h"

namespace tokenpace::results {

enum class Arm : std::uint8_t { baseline, candidate };
constexpr std::array<std::string_view, 2> names_of(Arm /*tag*/) {
  return {"baseline", "candidate"};
}

enum class TrialMetric : std::uint8_t { ttfo, total, failures, misses, cost };
constexpr std::array<std::string_view, 5> names_of(TrialMetric /*tag*/) {
  return {"ttfo_ms", "total_ms", "failures", "misses", "cost_usd"};
}
constexpr bool is_a_share(TrialMetric metric) {
  return metric == TrialMetric::failures || metric == TrialMetric::misses;
}

enum class TrialVerdict : std::uint8_t { undecided, same, better, worse };
constexpr std::array<std::string_view, 4> names_of(TrialVerdict /*tag*/) {
  return {"undecided", "same", "better", "worse"};
}

struct TrialChange {
  TrialMetric metric = TrialMetric::ttfo;
  std::array<double, 2> values{};  // of each arm; for a time, the geometric mean
  double change = 0;               // as a share of the baseline's; between shares, their difference
  stats::Interval interval;
  TrialVerdict verdict = TrialVerdict::undecided;
  bool no_worse = false;
};

struct TrialFinding {
  std::array<std::string, 2> routes;
  std::array<std::int64_t, 2> requests{}, groups{};
  std::vector<TrialChange> changes;
  TrialVerdict verdict = TrialVerdict::undecided;
  bool simulated = false, stopped_elsewhere = false;
  std::optional<std::string> stopped;  // why
  std::string to_adopt;                // the configuration, where it is known
};

class TrialLog {
 public:
  static constexpr std::int64_t most_groups = 1'024, fewest_groups = 20;

  // `clauses` are the baseline's, for both arms. Records may come in any order.
  void add(Arm arm, const Record& record, const Conditions& conditions,
           std::span<const Clause> clauses);
  [[nodiscard]] std::int64_t requests(Arm arm) const {
    return requests_.at(static_cast<std::size_t>(arm));
  }
  // It may be asked after every record, and its intervals still hold.
  [[nodiscard]] TrialFinding finding(double tolerance) const;

 private:
  struct Sum {
    double n = 0, total = 0;
  };
  using Sums = std::array<std::array<Sum, names_of(TrialMetric{}).size()>, 2>;  // by arm and metric

  void lengthen_periods();
  [[nodiscard]] double variance_between_spells(std::size_t metric,
                                               const std::array<double, 2>& means) const;
  [[nodiscard]] std::optional<TrialChange> change_in(TrialMetric metric, double tolerance) const;

  std::array<std::int64_t, 2> requests_{}, unpriced_{};
  Sums all_{};
  std::map<std::int64_t, Sums> groups_, periods_;
  std::int64_t period_ms_ = 1;
  bool simulated_ = false;
};

}  // namespace tokenpace::results
