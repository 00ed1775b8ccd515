#include "analysis/summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "analysis/capacity.h"
#include "analysis/findings.h"
#include "analysis/load_checks.h"
#include "stats/clustering.h"

namespace tokenpace {
namespace {

// Of the successful requests that have the figure.
std::vector<double> values_of(const Observations& observations, auto figure) {
  std::vector<double> values;
  for (const Sample& sample : observations.samples()) {
    const double value = std::invoke(figure, sample);
    if (sample.status == Status::ok && !std::isnan(value)) values.push_back(value);
  }
  return values;
}

// Values in send order show whether the slow ones cluster, which widens the intervals.
enum class Order : std::uint8_t { sent, none };

Distribution distribution_of(const std::vector<double>& values, Order order = Order::sent) {
  Distribution result{.n = std::ssize(values)};
  if (result.n == 0) return result;
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  result.min = sorted.front();
  result.max = sorted.back();
  result.mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(result.n);

  std::vector<bool> above(sorted.size());
  for (std::size_t i = 0; i < Distribution::percents.size(); ++i) {
    const int percent = Distribution::percents.at(i);
    const double value = stats::percentile(sorted, percent);
    std::transform(values.begin(), values.end(), above.begin(),
                   [&](double other) { return other > value; });
    result.percentiles.at(i) = {
        .percent = percent,
        .value = value,
        .interval = stats::percentile_interval(
            sorted, percent, order == Order::sent ? stats::cluster_size(above) : 1)};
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
  if (summary.client_overloaded || summary.met_quota ||
      (!summary.full_load && judgement.verdict == Verdict::pass)) {
    judgement.verdict = Verdict::undecided;
    judgement.requests_needed.reset();
    for (ClauseVerdict& clause : judgement.clauses) clause.verdict = Verdict::undecided;
  }
  // A load that the server does not keep up with would miss any budget in the end.
  if (summary.backlog_ms_per_s && summary.info.conditions.capacity_role &&
      !summary.client_overloaded && !summary.met_quota) {
    judgement.verdict = Verdict::fail;
    judgement.requests_needed.reset();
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

void add_open_loop(ResultSummary& summary, const Observations& observations) {
  const auto& samples = observations.samples();
  const auto of_all = [&](float Sample::* figure) {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const Sample& sample : samples) values.push_back(to_ms(from_ms(sample.*figure)));
    return distribution_of(values);
  };
  summary.send_lag_ms = of_all(&Sample::send_lag_ms);
  if (summary.info.conditions.concurrency) summary.cap_wait_ms = of_all(&Sample::cap_wait_ms);
  summary.backlog_ms_per_s = backlog_growth(summary.info.conditions, observations);

  // Over the gaps between arrivals; a task arrives once, and a pause between rounds is no gap.
  double gaps = 0;
  Duration time{};
  const Sample* last = nullptr;
  for (const Sample& sample : samples) {
    if (sample.follow_up) continue;
    if (last != nullptr && last->round == sample.round) {
      ++gaps;
      time += sample.started_at - last->started_at;
    }
    last = &sample;
  }
  if (time > 0s) summary.sent_per_s = gaps / to_ms(time) * 1e3;
}

void add_causes(ResultSummary& summary, const Observations& observations) {
  for (const CacheState state : {CacheState::hit, CacheState::miss}) {
    (state == CacheState::hit ? summary.hit_ttft_ms : summary.miss_ttft_ms) =
        distribution_of(values_of(observations, [&](const Sample& sample) {
          return sample.cache == state ? sample.ttft_ms : Sample::unknown;
        }));
  }
  // These were gathered as requests ended, an order that a stored run does not have.
  const auto in_any_order = [](std::vector<double> values) {
    std::ranges::sort(values);
    return distribution_of(values, Order::none);
  };
  summary.dns_ms = in_any_order(observations.setup().dns_ms);
  summary.connect_ms = in_any_order(observations.setup().connect_ms);
  summary.tls_ms = in_any_order(observations.setup().tls_ms);
  summary.over_http2 = observations.over_http2();

  const Probes& probes = summary.info.probes;
  if (summary.info.conditions.stream) {
    summary.streaming_saves_ms = stats::median(values_of(
        observations, [](const Sample& sample) { return sample.total_ms - sample.ttfo_ms; }));
  } else if (probes.streamed_ttft_ms && summary.total_ms.n > 0) {
    summary.streaming_saves_ms =
        std::max(summary.total_ms.median() - *probes.streamed_ttft_ms, 0.0);
  }
  if (observations.cost_usd() || probes.spent_usd) {
    summary.cost_usd = observations.cost_usd().value_or(0) + probes.spent_usd.value_or(0);
  }
}

}  // namespace

const Percentile& Distribution::at(int percent) const {
  return percentiles.at(std::ranges::find(percents, percent) - percents.begin());
}

std::optional<Verdict> RunSummary::verdict() const {
  std::optional<Verdict> best;
  for (const Capacity& capacity : capacities_in(results)) {
    best = std::min(capacity.verdict(), best.value_or(Verdict::fail));
  }
  if (best) return best;
  std::optional<Verdict> worst;
  for (const ResultSummary& result : results) {
    if (result.judgement) worst = std::max(worst, std::optional(result.judgement->verdict));
  }
  return worst;
}

std::optional<double> RunSummary::cost_usd() const {
  std::optional<double> total;
  for (const ResultSummary& result : results) {
    if (result.cost_usd) total = total.value_or(0) + *result.cost_usd;
  }
  return total;
}

std::vector<ResultInfo> RunSummary::infos() const {
  std::vector<ResultInfo> all;
  std::ranges::transform(results, std::back_inserter(all), &ResultSummary::info);
  return all;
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
  summary.rtt_ms = stats::median(values_of(observations, &Sample::rtt_ms));
  if (summary.duration_s > 0) {
    const Distribution& output = summary.output_tokens;
    summary.requests_per_s = static_cast<double>(summary.succeeded) / summary.duration_s;
    summary.output_tokens_per_s = output.mean * static_cast<double>(output.n) / summary.duration_s;
  }
  summary.client_overloaded = client_strain(observations).overloaded;
  summary.held_back = held_back(info.conditions, observations);
  summary.met_quota = observations.met_quota();
  summary.full_load = reached_full_load(info.conditions, observations) && !summary.held_back &&
                      info.ending != Ending::backlog;
  if (info.conditions.open_loop()) add_open_loop(summary, observations);
  add_causes(summary, observations);
  if (info.conditions.budget) {
    add_verdict(summary, parse_budget(*info.conditions.budget), observations);
  }
  Findings findings{summary, observations};
  check_run(findings);
  if (summary.succeeded > 0) check_replies(findings);
  summary.warnings = std::move(findings.warnings);
  summary.warnings.insert(summary.warnings.end(), info.notes.begin(), info.notes.end());
  return summary;
}

}  // namespace tokenpace
