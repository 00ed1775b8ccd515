#include "analysis/summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "analysis/warnings.h"
#include "stats/clustering.h"

namespace tokenpace {
namespace {

template <class T>
std::vector<double> values_of(const Observations& observations, T Sample::* figure) {
  std::vector<double> values;
  for (const Sample& sample : observations.samples()) {
    if (sample.status == Status::ok && !std::isnan(sample.*figure))
      values.push_back(sample.*figure);
  }
  return values;
}

Distribution distribution_of(const std::vector<double>& in_send_order) {
  Distribution result{.n = std::ssize(in_send_order)};
  if (result.n == 0) return result;
  std::vector<double> sorted = in_send_order;
  std::ranges::sort(sorted);
  result.min = sorted.front();
  result.max = sorted.back();
  result.mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(result.n);

  std::vector<bool> above(sorted.size());
  for (std::size_t i = 0; i < Distribution::percents.size(); ++i) {
    const int percent = Distribution::percents.at(i);
    const double value = stats::percentile(sorted, percent);
    std::transform(in_send_order.begin(), in_send_order.end(), above.begin(),
                   [&](double other) { return other > value; });
    result.percentiles.at(i) = {
        .percent = percent,
        .value = value,
        .interval = stats::percentile_interval(sorted, percent, stats::cluster_size(above))};
  }
  return result;
}

Histogram histogram_of(const std::vector<double>& values, const Distribution& distribution) {
  if (values.empty()) return {};
  // One stray request must not squeeze all the others into the first bin.
  const double p95 = distribution.at(95).value;
  const double high = std::min(distribution.max, p95 + (2 * (p95 - distribution.min)));
  Histogram histogram{.low = distribution.min, .high = high, .clipped = high < distribution.max};
  histogram.counts.resize(values.size() < 48 ? 12 : 24);
  const auto bins = static_cast<double>(histogram.counts.size());
  const double width = std::max(high - histogram.low, 1e-9) / bins;
  for (const double value : values) {
    ++histogram
          .counts[static_cast<std::size_t>(std::min((value - histogram.low) / width, bins - 1))];
  }
  return histogram;
}

std::optional<double> observed_figure(const ClauseVerdict& judged,
                                      const Observations& observations) {
  if (judged.requests == 0) return std::nullopt;
  const Clause& clause = judged.clause;
  if (clause.metric == Metric::success) {
    return 100 * (1 - (static_cast<double>(judged.misses) / static_cast<double>(judged.requests)));
  }
  const double sign = clause.metric == Metric::tps ? -1 : 1;
  constexpr double worst = 1e300;
  std::vector<double> badness;
  const std::size_t count = observations.judged();
  for (std::size_t i = 0; i < count; ++i) {
    const Sample& sample = observations.samples()[i];
    if (outcome_of(sample, clause) == Outcome::left_out) continue;
    const double value = value_of(sample, clause.metric);
    badness.push_back(sample.status != Status::ok || std::isnan(value) ? worst : sign * value);
  }
  std::ranges::sort(badness);
  const double figure = stats::percentile(badness, clause.percentile);
  return figure < std::sqrt(worst) ? std::optional(sign * figure) : std::nullopt;
}

void add_verdict(ResultSummary& summary, const Budget& budget, const Observations& observations) {
  // Whoever pressed Ctrl-C was watching the figures, which is a repeated look too.
  const bool planned =
      summary.info.conditions.stop == StopRule::fixed && summary.info.ending == Ending::limit;
  Judgement judgement =
      judge(budget, observations, planned ? stats::Looks::once : stats::Looks::repeated);
  for (const ClauseVerdict& clause : judgement.clauses) {
    summary.observed.push_back(observed_figure(clause, observations));
  }
  const bool blurred =
      judgement.verdict == Verdict::undecided && judgement.clauses[judgement.deciding].blurred;
  summary.client_overloaded = summary.client_overloaded || blurred;
  // What fails under a lighter load fails under the full one, but not the reverse.
  if (summary.client_overloaded || (!summary.full_load && judgement.verdict == Verdict::pass)) {
    judgement.verdict = Verdict::undecided;
    judgement.requests_needed.reset();
    for (ClauseVerdict& clause : judgement.clauses) clause.verdict = Verdict::undecided;
  }
  if (summary.succeeded == 0 && summary.failed > 0) judgement.requests_needed.reset();
  summary.judgement = std::move(judgement);

  const auto good = std::ranges::count_if(observations.samples(), [&](const Sample& sample) {
    return std::ranges::none_of(budget.clauses,
                                [&](const Clause& clause) { return misses(sample, clause); });
  });
  if (summary.duration_s > 0)
    summary.goodput_per_s = static_cast<double>(good) / summary.duration_s;
}

}  // namespace

const Percentile& Distribution::at(int percent) const {
  return percentiles.at(std::ranges::find(percents, percent) - percents.begin());
}

std::optional<Verdict> RunSummary::verdict() const {
  std::optional<Verdict> worst;
  for (const ResultSummary& result : results) {
    if (result.judgement) worst = std::max(worst, std::optional(result.judgement->verdict));
  }
  return worst;
}

ResultSummary summarise(const ResultInfo& info, const Observations& observations) {
  ResultSummary summary{.info = info,
                        .requests = observations.requests(),
                        .succeeded = observations.succeeded(),
                        .failed = observations.failed(),
                        .duration_s = to_ms(observations.span()) / 1e3,
                        .failures = observations.failures()};
  summary.cancelled = summary.requests - summary.succeeded - summary.failed;
  ResultSummary::distributions(
      summary, [&](std::string_view /*name*/, Distribution& distribution, double Sample::* figure) {
        distribution = distribution_of(values_of(observations, figure));
      });
  summary.first_output =
      summary.ttfo_ms.n > 0
          ? histogram_of(values_of(observations, &Sample::ttfo_ms), summary.ttfo_ms)
          : histogram_of(values_of(observations, &Sample::ttft_ms), summary.ttft_ms);
  if (auto round_trips = values_of(observations, &Sample::rtt_ms); !round_trips.empty()) {
    std::ranges::sort(round_trips);
    summary.rtt_ms = to_ms(from_ms(stats::percentile(round_trips, 50)));
  }
  if (summary.duration_s > 0) {
    const Distribution& output = summary.output_tokens;
    summary.requests_per_s = static_cast<double>(summary.succeeded) / summary.duration_s;
    summary.output_tokens_per_s = output.mean * static_cast<double>(output.n) / summary.duration_s;
  }
  summary.client_overloaded = client_strain(observations).overloaded;
  summary.full_load = reached_full_load(info.conditions, observations);
  if (info.conditions.budget) {
    add_verdict(summary, parse_budget(*info.conditions.budget), observations);
  }
  summary.warnings = warnings_for(summary, observations);
  return summary;
}

}  // namespace tokenpace
