#include "results/summary/summary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <future>
#include "base/lists.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/summary/budget_split.h"
#include "results/summary/capacity.h"
#include "results/summary/findings.h"
#include "results/summary/load_checks.h"
#include "results/summary/whole_run.h"

namespace tokenpace::results {
namespace {

Histogram histogram_of(const Observations& observations, Millis Sample::* figure,
                       const Distribution& distribution) {
  if (distribution.n == 0) return {};
  // One stray request must not squeeze all the others into the first bin.
  const double p95 = distribution.at(95).value;
  const double high = std::min(distribution.max, p95 + (2 * (p95 - distribution.min)));
  Histogram histogram{.low = distribution.min, .high = high, .clipped = high < distribution.max};
  histogram.counts.resize(distribution.n < 48 ? 12 : 24);
  const auto bins = static_cast<double>(histogram.counts.size());
  const double width = std::max(high - histogram.low, 1e-9) / bins;
  for (const Sample& sample : observations.samples()) {
    const double value = figure_of(sample, figure);
    if (std::isnan(value)) continue;
    ++histogram
          .counts[static_cast<std::size_t>(std::min((value - histogram.low) / width, bins - 1))];
  }
  return histogram;
}

std::optional<double> median_of(const Observations& observations, auto figure) {
  return stats::median(values_of(observations.samples(),
                                 [&](const Sample& sample) { return figure_of(sample, figure); }));
}

std::optional<double> observed_figure(const ClauseVerdict& judged,
                                      const Observations& observations) {
  if (judged.requests == 0) return std::nullopt;
  const Clause& clause = judged.clause;
  if (clause.metric == Metric::success) {
    const auto ended = static_cast<double>(judged.requests - judged.untimed);
    if (ended == 0) return std::nullopt;
    return 100 * (1 - (static_cast<double>(judged.misses) / ended));
  }
  const double sign = clause.metric == Metric::tps ? -1 : 1;
  constexpr double worst = 1e300;
  std::vector<double> badness = values_of(observations.samples(), [&](const Sample& sample) {
    const Outcome outcome = outcome_of(sample, clause);
    if (!sample.fair || outcome == Outcome::left_out || outcome == Outcome::untimed)
      return Sample::unknown;
    const double value = value_of(sample, clause.metric);
    return sample.status != Status::ok || std::isnan(value) ? worst : sign * value;
  });
  if (badness.empty()) return std::nullopt;
  const double figure = stats::select_percentile(badness, clause.percentile);
  return figure < std::sqrt(worst) ? std::optional(sign * figure) : std::nullopt;
}

// Did the tool that measured it leave out a part of the wait that the clause limits?
bool import_is_optimistic(const Clause& clause, const ResultInfo& info) {
  const auto noted = [&](WarningCode code) { return has_warning(info.notes, code); };
  const bool first = clause.metric == Metric::ttft || clause.metric == Metric::ttfo;
  return (clause.metric == Metric::ttfo && noted(WarningCode::ttfo_assumed)) ||
         (first && noted(WarningCode::first_token_in_doubt)) ||
         ((first || clause.metric == Metric::total) && noted(WarningCode::cap_wait_missing));
}

// Tasks of unknown kind are there for being unfinished, so they are no sample of anything.
void pool_if_too_few(ResultSummary& summary, Judgement& judgement) {
  const Conditions& conditions = summary.info.conditions;
  if (!is_traced(conditions) || conditions.sampled) return;
  if (is_of_unknown_kind(conditions)) {
    judgement.verdict = Verdict::undecided;
    for (ClauseVerdict& clause : judgement.clauses) clause.verdict = Verdict::undecided;
  }
  summary.too_few = judgement.verdict == Verdict::undecided &&
                    std::ranges::all_of(judgement.clauses, [&](const ClauseVerdict& judged) {
                      return !import_is_optimistic(judged.clause, summary.info) &&
                             (is_of_unknown_kind(conditions) || is_too_few(judged) ||
                              judged.verdict == Verdict::pass);
                    });
}

void add_verdict(ResultSummary& summary, const Budget& budget, const Observations& observations) {
  Judgement judgement = judge(budget, observations,
                              summary.info.planned() ? stats::Looks::once : stats::Looks::repeated,
                              summary.info.conditions);
  withhold_optimistic_passes(
      judgement, [&](const Clause& clause) { return import_is_optimistic(clause, summary.info); });
  summary.period_s = summary.info.conditions.scheduled || judgement.probes
                         ? to_ms(observations.period()) / 1e3
                         : summary.duration_s;
  for (const ClauseVerdict& clause : judgement.clauses) {
    summary.observed.push_back(observed_figure(clause, observations));
  }
  const bool blurred =
      judgement.verdict == Verdict::undecided && judgement.clauses[judgement.deciding].blurred;
  summary.client_overloaded = summary.client_overloaded || blurred;
  // What fails under a lighter load fails under the full one, but not the reverse.
  if (summary.client_overloaded || summary.met_quota || summary.info.conditions.sampled ||
      summary.records_missing || (!summary.full_load && judgement.verdict == Verdict::pass)) {
    judgement.verdict = Verdict::undecided;
    judgement.requests_needed.reset();
    for (ClauseVerdict& clause : judgement.clauses) clause.verdict = Verdict::undecided;
  }
  // A load that the server does not keep up with would miss any budget in the end.
  if (summary.backlog_ms_per_s && !summary.client_overloaded && !summary.met_quota &&
      !summary.records_missing &&
      (summary.info.conditions.capacity_role ||
       reached_full_load(summary.info.conditions, observations))) {
    judgement.verdict = Verdict::fail;
    judgement.requests_needed.reset();
  }
  if (summary.succeeded == 0 && summary.failed > 0) judgement.requests_needed.reset();
  pool_if_too_few(summary, judgement);
  summary.judgement = std::move(judgement);

  if (std::ranges::any_of(summary.judgement->clauses, &ClauseVerdict::lacks_timing)) return;
  const auto good = std::ranges::count_if(observations.samples(), [&](const Sample& sample) {
    return !sample.unfinished && !misses_any(sample, budget.clauses);
  });
  if (const double seconds = summary.duration_s.value_or(0); seconds > 0)
    summary.goodput_per_s = static_cast<double>(good) / seconds;
}

void add_open_loop(ResultSummary& summary, const Observations& observations) {
  const auto& samples = observations.samples();
  const auto of_all = [&](Millis Sample::* figure) {
    return distribution_of(samples, [&](const Sample& sample) -> double { return sample.*figure; });
  };
  summary.send_lag_ms = of_all(&Sample::send_lag_ms);
  if (summary.info.conditions.concurrency) summary.cap_wait_ms = of_all(&Sample::cap_wait_ms);
  summary.backlog_ms_per_s = backlog_growth(summary.info.conditions, observations);

  // Over the gaps between arrivals; a task arrives once, and a pause between rounds is no gap.
  double gaps = 0;
  Duration time{};
  const Sample* last = nullptr;
  for (const Sample& sample : samples) {
    if (sample.opens_round) last = nullptr;
    if (sample.follow_up) continue;
    if (last != nullptr) {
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
        distribution_of(observations.samples(), [&](const Sample& sample) {
          return sample.cache == state ? figure_of(sample, &Sample::ttft_ms) : Sample::unknown;
        });
  }
  // These were gathered as requests ended, an order that a stored run does not have.
  const auto in_any_order = [](const std::deque<Millis>& times) {
    return distribution_of(sorted_values(times, [](Millis ms) -> double { return ms; }));
  };
  summary.dns_ms = in_any_order(observations.setup().dns_ms);
  summary.connect_ms = in_any_order(observations.setup().connect_ms);
  summary.tls_ms = in_any_order(observations.setup().tls_ms);
  summary.over_http2 = observations.over_http2();
  summary.rtt_ms = median_of(observations, &Sample::rtt_ms);

  const Probes& probes = summary.info.probes;
  if (observations.cost_usd() || probes.spent_usd) {
    summary.known_cost_usd = observations.cost_usd().value_or(0) + probes.spent_usd.value_or(0);
  }
  summary.cost_is_partial =
      100 * observations.uncosted() > observations.succeeded() &&
      (summary.known_cost_usd > 0 || summary.info.conditions.output_price > 0);
}

void add_figures(ResultSummary& summary, const Observations& observations) {
  ResultSummary::distributions(
      summary, [&](std::string_view name, Distribution& distribution, auto figure) {
        distribution = distribution_of(
            observations.samples(), [&](const Sample& sample) { return figure_of(sample, figure); },
            name == "tps" ? SlowEnd::low : SlowEnd::high);
      });
  summary.first_output = summary.ttfo_ms.n > 0
                             ? histogram_of(observations, &Sample::ttfo_ms, summary.ttfo_ms)
                             : histogram_of(observations, &Sample::ttft_ms, summary.ttft_ms);
  if (const double seconds = summary.duration_s.value_or(0); seconds > 0) {
    const Distribution& output = summary.output_tokens;
    summary.requests_per_s = static_cast<double>(summary.succeeded) / seconds;
    if (output.n > 0 ||
        (summary.info.conditions.generates() && !is_traced(summary.info.conditions)))
      summary.output_tokens_per_s = output.mean * static_cast<double>(output.n) / seconds;
  }
  if (!summary.info.conditions.generates()) return;
  const Probes& probes = summary.info.probes;
  if (summary.info.conditions.stream) {
    summary.streaming_saves_ms = median_of(
        observations, [](const Sample& sample) { return sample.total_ms - sample.ttfo_ms; });
  } else if (probes.streamed_ttft_ms && summary.total_ms.n > 0) {
    summary.streaming_saves_ms =
        std::max(summary.total_ms.median() - *probes.streamed_ttft_ms, 0.0);
  }
}

std::optional<double> seconds_of(const ResultInfo& info, const Observations& observations) {
  if (info.conditions.sampled) return std::nullopt;
  if (!info.conditions.undated) return to_ms(observations.span()) / 1e3;
  const std::optional<double>& reported = info.probes.reported_duration_ms;
  return reported ? std::optional(*reported / 1e3) : std::nullopt;
}

std::optional<Verdict> verdict_of(std::span<const ResultSummary> results) {
  std::optional<Verdict> best;
  for (const Capacity& capacity : capacities_in(results)) {
    best = std::min(capacity.verdict(), best.value_or(Verdict::fail));
  }
  if (best) return best;
  std::optional<Verdict> worst;
  for (const ResultSummary& result : results) {
    if (result.judgement && !result.too_few)
      worst = std::max(worst, std::optional(result.judgement->verdict));
  }
  if (const auto pooled = judge_pooled(results))
    worst = std::max(worst, std::optional(pooled->judged.verdict));
  return worst;
}

// A gateway stores its refusals as separate results. Those with a 4xx are its clients' own
// mistakes.
bool only_turned_away(const ResultSummary& summary) {
  return summary.info.conditions.target == no_target &&
         std::ranges::all_of(summary.failures, [](const Failure& failure) {
           return failure.over_own_limit ||
                  (failure.status == Status::http_error && failure.http_status < 500);
         });
}

}  // namespace

std::string noun_of(const Conditions& conditions) {
  const Operation operation = conditions.operation();
  if (operation == Operation::task) return "task";
  return operation == Operation::pipeline || operation == Operation::realtime ? "turn" : "request";
}

bool first_output_is_sound(const Conditions& conditions) {
  const Operation operation = conditions.operation();
  return conditions.speaks || operation == Operation::speech || operation == Operation::realtime;
}

Metric first_metric_of(const Conditions& conditions) {
  switch (conditions.operation()) {
    case Operation::generation:
      return Metric::ttft;
    case Operation::embeddings:
    case Operation::rerank:
    case Operation::service:
      return Metric::total;
    case Operation::task:
      return Metric::task;
    default:
      return Metric::ttfo;
  }
}

const Distribution& ResultSummary::figures_of(Metric metric) const {
  const std::array in_order{&ttft_ms,    &ttfo_ms, &tpot_ms, &total_ms,
                            &max_gap_ms, &tps,     &task_ms, &stall_ms};
  return *in_order.at(static_cast<std::size_t>(metric));
}

bool ResultSummary::bars_a_pass() const {
  const Conditions& conditions = info.conditions;
  const bool mixes_budgets = info.slice && std::ranges::count(info.slice->mixed, "budget") > 0;
  if (judgement || chosen_by_outcome || conditions.purpose || is_a_subrequest(conditions) ||
      only_turned_away(*this))
    return false;
  // An application may retry a call, and its task says how that ended.
  if (is_traced(conditions) && !holds_tasks(conditions) && !mixes_budgets) return false;
  if (mixes_budgets) return true;
  const Clause success{.metric = Metric::success};
  return static_cast<double>(failed - over_own_limit) >
         success.allowed_miss_rate() * static_cast<double>(requests - over_own_limit);
}

bool RunSummary::has_gaps() const {
  const bool judged = verdict_of(results).has_value();
  if (!unanswered.empty()) return true;
  return std::ranges::any_of(results, [&](const ResultSummary& result) {
    return has_warning(result.info.notes, WarningCode::points_not_run) ||
           (judged && result.bars_a_pass());
  });
}

std::optional<Verdict> RunSummary::verdict() const {
  const std::optional<Verdict> found = verdict_of(results);
  if (!found && !unanswered.empty()) return Verdict::undecided;
  return found == Verdict::pass && has_gaps() ? Verdict::undecided : found;
}

bool RunSummary::has_traces() const {
  return std::ranges::any_of(
      results, [](const ResultSummary& result) { return is_traced(result.info.conditions); });
}

std::optional<double> RunSummary::cost_usd() const {
  return std::ranges::any_of(results, &ResultSummary::cost_is_partial) ? std::nullopt
                                                                       : known_cost_usd();
}

std::optional<double> RunSummary::known_cost_usd() const {
  std::optional<double> total;
  for (const ResultSummary& result : results) {
    if (result.known_cost_usd) total = total.value_or(0) + *result.known_cost_usd;
  }
  return total;
}

std::vector<ResultInfo> RunSummary::infos() const {
  return map_to_vector(results, &ResultSummary::info);
}

ResultSummary summarise(const ResultInfo& info, const Observations& observations,
                        bool chosen_by_outcome) {
  ResultSummary summary{.info = info,
                        .requests = observations.requests(),
                        .succeeded = observations.succeeded(),
                        .failed = observations.failed(),
                        .unfinished = observations.unfinished(),
                        .over_own_limit = observations.over_own_limit(),
                        .duration_s = seconds_of(info, observations),
                        .met_quota = observations.met_quota() && !info.conditions.continuous(),
                        .records_missing = observations.past_gap() && !info.ended_early(),
                        .chosen_by_outcome = chosen_by_outcome,
                        .failures = observations.failures()};
  summary.cancelled = summary.requests - summary.succeeded - summary.failed - summary.unfinished;
  const std::optional<std::string> budget = own_budget(info.conditions);
  if (budget || is_traced(info.conditions)) summary.info.conditions.budget = budget;
  // The two halves write different members.
  constexpr std::size_t worth_a_thread = 5'000;
  std::future<void> figures = std::async(
      observations.samples().size() < worth_a_thread ? std::launch::deferred : std::launch::async,
      add_figures, std::ref(summary), std::cref(observations));
  summary.charts = charts_of(summary.info.conditions, observations);
  summary.client_overloaded = client_strain(observations).overloaded;
  if (info.is_own_load()) {
    summary.held_back = held_back(info.conditions, observations);
    summary.full_load = reached_full_load(info.conditions, observations) && !summary.held_back &&
                        info.ending != StopReason::backlog &&
                        !has_warning(info.notes, WarningCode::uneven_ranks);
    if (info.conditions.open_loop()) add_open_loop(summary, observations);
  }
  summary.full_load = summary.full_load && info.ending != StopReason::partial;
  add_causes(summary, observations);
  summary.stages = observations.stages().shares();
  // Such a result is no part of a route's traffic that a budget speaks of.
  const bool only_over_limit = info.conditions.route && summary.over_own_limit > 0 &&
                               summary.over_own_limit + summary.cancelled == summary.requests;
  if (budget && !chosen_by_outcome && !only_over_limit)
    add_verdict(summary, parse_budget(*budget), observations);
  figures.get();

  Findings findings{summary, observations};
  check_run(findings);
  if (summary.succeeded > 0) check_replies(findings);
  summary.warnings = std::move(findings.warnings);
  summary.warnings.insert(summary.warnings.end(), info.notes.begin(), info.notes.end());
  return summary;
}

}  // namespace tokenpace::results
