#include "analysis/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/differences.h"
#include "analysis/distribution.h"
#include "analysis/load_checks.h"
#include "analysis/verdict.h"
#include "core/api.h"
#include "core/error.h"
#include "core/text.h"
#include "stats/clustering.h"
#include "stats/tails.h"

namespace tokenpace {
namespace {

constexpr std::array metrics{Metric::ttft, Metric::ttfo, Metric::total, Metric::tpot,
                             Metric::tps,  Metric::gap,  Metric::task};
constexpr std::array percents{50, 95, 99};
// The 5% risk of a false alarm, shared out.
constexpr double medians_risk = 0.03, tails_risk = 0.015, failures_risk = 0.005;

std::vector<double> series_of(const Observations& observations, Metric metric) {
  return values_of(observations.samples(), [&](const Sample& sample) {
    return sample.status == Status::ok ? value_of(sample, metric) : Sample::unknown;
  });
}

// The rate says what the time per token does, and the longest gap is too noisy to show sameness.
bool needed_for_same(const Change& change, const CompareRule& rule) {
  return change.gates && (!rule.gates.empty() ||
                          (change.figure.percent == 50 && change.figure.metric != Metric::gap));
}

Shift shift_of(const stats::Ratio& ratio, Metric metric, double tolerance) {
  const auto& [low, high] = ratio.interval;
  const bool rate = metric == Metric::tps;
  if (low > 1 && ratio.value() > 1 + tolerance) return rate ? Shift::faster : Shift::slower;
  if (high && *high < 1 && ratio.value() < 1 - tolerance)
    return rate ? Shift::slower : Shift::faster;
  return low >= 1 - tolerance && high && *high <= 1 + tolerance ? Shift::same : Shift::undecided;
}

// An interval narrows with the square root of the requests, if the ratio stays where it is.
std::optional<std::int64_t> requests_needed(const Change& change, double have, double tolerance) {
  const stats::Ratio& ratio = change.ratio;
  // So many in the tail bound it at the risks used here.
  constexpr double tail_requests = 10;
  double needed = std::max(2 * have, tail_requests / (1 - (change.figure.percent / 100.0)));
  if (ratio.interval.low && ratio.interval.high) {
    const double off = std::abs(ratio.value() - 1);
    const double room = off > tolerance ? off : tolerance - off;
    const double half_width = (*ratio.interval.high - *ratio.interval.low) / 2;
    needed = 1.2 * have * std::max(std::pow(half_width / room, 2), 1.0);
  }
  return needed < 1e7 ? std::optional(10 * std::llround(std::ceil(needed / 10))) : std::nullopt;
}

bool is_bounded(const std::optional<stats::Ratio>& ratio) {
  return ratio && ratio->interval.low && ratio->interval.high;
}

struct Series {
  Metric metric;
  std::vector<double> before, after;
  bool is_distinct = false;  // from the others, so that it takes a share of the risk
};

std::vector<Series> series_in_both(const Observations& before, const Observations& after) {
  std::vector<Series> all;
  for (const Metric metric : metrics) {
    Series series{metric, series_of(before, metric), series_of(after, metric)};
    if (series.before.empty() || series.after.empty()) continue;
    const bool repeats =
        !all.empty() && all.back().before == series.before && all.back().after == series.after;
    series.is_distinct = !repeats && metric != Metric::tps;
    all.push_back(std::move(series));
  }
  return all;
}

void add_changes(PairComparison& pair, const Observations& before, const Observations& after,
                 const CompareRule& rule, double share_of_risk) {
  const std::vector<Series> all = series_in_both(before, after);
  const auto distinct = static_cast<double>(std::ranges::count_if(all, &Series::is_distinct));
  for (const Series& series : all) {
    const bool rate = series.metric == Metric::tps;
    for (const int percent : percents) {
      const Figure figure{series.metric, percent};
      const bool chosen = std::ranges::count(rule.gates, figure) > 0;
      double risk = (percent == 50 ? medians_risk : tails_risk / 2) / distinct;
      if (chosen) risk = (medians_risk + tails_risk) / static_cast<double>(rule.gates.size());
      const auto ratio_at = [&](double own_risk) {
        return stats::percentile_ratio(series.before, series.after, rate ? 100 - percent : percent,
                                       own_risk * share_of_risk);
      };
      const auto ratio = ratio_at(risk);
      if (!ratio) continue;
      Change& change = pair.changes.emplace_back(
          Change{figure, *ratio, shift_of(*ratio, series.metric, rule.tolerance),
                 rule.gates.empty() ? !rate : chosen});
      if (change.verdict != Shift::undecided) continue;
      const auto have = static_cast<double>(std::min(pair.before.requests, pair.after.requests));
      change.requests_needed = requests_needed(change, have, rule.tolerance);
      change.bounded_only_alone =
          !is_bounded(ratio) && is_bounded(ratio_at(medians_risk + tails_risk));
    }
  }
}

// What the user's own quota refused, or an interrupt cut, says nothing of the server.
std::vector<bool> failures_of(const Observations& observations) {
  std::vector<bool> failed;
  const bool own_quota = observations.met_quota();
  for (const Sample& sample : observations.samples()) {
    if (sample.status == Status::cancelled || (own_quota && sample.status == Status::rate_limited))
      continue;
    failed.push_back(sample.status != Status::ok);
  }
  return failed;
}

// If both fail alike, each failure falls on a side in proportion to its requests.
Shift failure_shift(const std::vector<bool>& before, const std::vector<bool>& after, double risk) {
  if (before.empty() || after.empty()) return Shift::undecided;
  const double cluster = std::max(stats::cluster_size(before), stats::cluster_size(after));
  const double a = static_cast<double>(std::count(before.begin(), before.end(), true)) / cluster;
  const double b = static_cast<double>(std::count(after.begin(), after.end(), true)) / cluster;
  const double share =
      static_cast<double>(after.size()) / static_cast<double>(before.size() + after.size());
  if (stats::chance_of_at_least(b, a + b, share) <= risk) return Shift::slower;
  if (stats::chance_of_at_most(b, a + b, share) <= risk) return Shift::faster;
  const double rise = cluster * ((b / static_cast<double>(after.size())) -
                                 (a / static_cast<double>(before.size())));
  constexpr double rise_that_matters = 0.02;
  return rise > rise_that_matters ? Shift::undecided : Shift::same;
}

void conclude(PairComparison& pair, const CompareRule& rule) {
  const auto any = [&](Shift verdict) {
    return std::ranges::any_of(pair.changes,
                               [&](const Change& c) { return c.gates && c.verdict == verdict; });
  };
  bool same = any(Shift::same);
  for (const Change& change : pair.changes) {
    if (!needed_for_same(change, rule) || change.verdict != Shift::undecided) continue;
    same = false;
    pair.requests_needed = std::max(pair.requests_needed, change.requests_needed);
  }
  if (any(Shift::slower) || pair.failures == Shift::slower) {
    pair.verdict = Shift::slower;
  } else if (pair.failures != Shift::undecided && (same || any(Shift::faster))) {
    pair.verdict = any(Shift::faster) ? Shift::faster : Shift::same;
  }
  if (pair.verdict != Shift::undecided) pair.requests_needed.reset();
}

PairComparison compare_pair(const ComparedSide& before, const ComparedSide& after,
                            Comparison& whole, double share_of_risk) {
  const auto side = [](const ComparedSide& of) {
    return PairComparison::Side{of.run, of.info.conditions, of.observations.requests(),
                                of.observations.failed()};
  };
  PairComparison pair{.before = side(before), .after = side(after)};
  add_changes(pair, before.observations, after.observations, whole.rule, share_of_risk);
  for (const Figure& gate : whole.rule.gates) {
    if (pair.changes.empty() || std::ranges::count(pair.changes, gate, &Change::figure) > 0)
      continue;
    throw Error(fmt::format("--metric {} cannot gate: one side has no request with that figure.",
                            figure_text(gate)),
                "Choose another, or leave it out.");
  }
  pair.failures = failure_shift(failures_of(before.observations), failures_of(after.observations),
                                failures_risk * share_of_risk);
  conclude(pair, whole.rule);
  warn_of_differences(before, after, whole.warnings);
  if (client_strain(before.observations).overloaded ||
      client_strain(after.observations).overloaded) {
    pair.verdict = Shift::undecided;
    pair.requests_needed.reset();
    whole.warnings.push_back({"client_overloaded",
                              "tokenpace itself fell behind on one side, so no verdict is given. "
                              "Free the machine's CPU or lower the load, and measure again."});
  }
  return pair;
}

// A route's targets and techniques are what a change to a gateway changes.
bool are_twins(const Conditions& a, const Conditions& b, bool by_target) {
  if (a.route && b.route) {
    return a.route == b.route && a.stream == b.stream &&
           (a.api == embeddings_api) == (b.api == embeddings_api);
  }
  return differences(a, b).empty() && (!by_target || a.target == b.target);
}

bool has_several_targets(const std::vector<ComparedSide>& sides) {
  return std::ranges::any_of(sides, [&](const ComparedSide& side) {
    return side.info.conditions.target != sides.front().info.conditions.target;
  });
}

}  // namespace

std::vector<Figure> parse_figures(std::string_view text) {
  std::vector<Figure> figures;
  for (const std::string_view part : split(text, ',')) {
    std::string name = lower(part);
    for (const char* extra : {"_ms", "max_"}) {
      if (const std::size_t at = name.find(extra); at != std::string::npos)
        name.erase(at, std::string_view(extra).size());
    }
    const std::size_t before = figures.size();
    for (const Metric metric : metrics) {
      for (const int percent : percents) {
        if (name == name_of(metric) || name == figure_text({metric, percent}))
          figures.push_back({metric, percent});
      }
    }
    if (figures.size() > before) continue;
    throw Error(
        fmt::format("--metric cannot be \"{}\".", part),
        "Give ttft, ttfo, total, tpot, tps, gap or task, alone or with .p50, .p95 or .p99.");
  }
  return figures;
}

std::string figure_text(const Figure& figure) {
  return fmt::format("{}.p{}", name_of(figure.metric), figure.percent);
}

const PairComparison& Comparison::deciding() const {
  return *std::ranges::max_element(pairs, {}, &PairComparison::verdict);
}

Comparison compare_results(const std::vector<ComparedSide>& before,
                           const std::vector<ComparedSide>& after, const CompareRule& rule) {
  const bool single = before.size() == 1 && after.size() == 1;
  const bool by_target = has_several_targets(before) || has_several_targets(after);
  std::vector<std::pair<const ComparedSide*, const ComparedSide*>> matched;
  for (const ComparedSide& one : before) {
    const auto twin = std::ranges::find_if(after, [&](const ComparedSide& other) {
      const Conditions& a = one.info.conditions;
      const Conditions& b = other.info.conditions;
      const bool taken =
          std::ranges::any_of(matched, [&](auto& pair) { return pair.second == &other; });
      return single || (!taken && are_twins(a, b, by_target));
    });
    if (twin != after.end()) matched.emplace_back(&one, &*twin);
  }
  if (matched.empty()) {
    throw Error(fmt::format("the runs have {} and {} results, and no two share their conditions.",
                            before.size(), after.size()),
                "Choose one target of each with RUN:TARGET, or measure both with the same flags.");
  }
  Comparison comparison{.rule = rule};
  for (const auto& [a, b] : matched) {
    comparison.pairs.push_back(
        compare_pair(*a, *b, comparison, 1 / static_cast<double>(matched.size())));
  }
  if (const std::size_t left = before.size() + after.size() - (2 * matched.size()); left > 0) {
    comparison.warnings.push_back(
        {"unmatched_results", fmt::format("Results with no twin in the other run were left out: "
                                          "{}. Measure both with the same flags.",
                                          left)});
  }
  std::vector<Warning> once;
  for (const Warning& warning : comparison.warnings) {
    if (std::ranges::count(once, warning) == 0) once.push_back(warning);
  }
  comparison.warnings = std::move(once);
  return comparison;
}

}  // namespace tokenpace
