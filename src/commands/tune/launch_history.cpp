#include "commands/tune/launch_history.h"

#include <algorithm>

namespace tokenpace::tune {
namespace {

// A clause whose percentile falls among failed requests has no figure to be over by.
constexpr double strain_of_failure = 10;
constexpr double strain_of_a_backlog = 2;

std::vector<double> strains_of(const results::ResultSummary& result) {
  std::vector<double> strains;
  for (std::size_t i = 0; result.judgement && i < result.observed.size(); ++i) {
    const results::ClauseVerdict& judged = result.judgement->clauses[i];
    const Clause& clause = judged.clause;
    const std::optional<double>& observed = result.observed[i];
    if (clause.metric == Metric::success || judged.requests == 0) continue;
    const double share = observed.value_or(0) / clause.limit;
    if (share > 0) strains.push_back(clause.metric == Metric::tps ? 1 / share : share);
    if (!observed) strains.push_back(strain_of_failure);
  }
  if (result.failed * 20 > result.requests) strains.push_back(strain_of_failure);
  if (result.backlog_ms_per_s) strains.push_back(strain_of_a_backlog);
  return strains;
}

void read_metrics(Launch& launch, const results::ResultSummary& result) {
  const auto put = [&](LaunchMetric launch_metric, double value) {
    if (value > 0) launch.launch_metrics[launch_metric] = value;
  };
  put(LaunchMetric::ttfo, result.ttfo_ms.median());
  put(LaunchMetric::tpot, result.tpot_ms.median());
  put(LaunchMetric::total, result.total_ms.median());
  put(LaunchMetric::task, result.task_ms.median());
  put(LaunchMetric::throughput, result.requests_per_s.value_or(0));
  double tightest = 0;
  double overrun = 1;
  for (const double strain : strains_of(result)) {
    tightest = std::max(tightest, strain);
    overrun *= std::max(strain, 1.0);
  }
  put(LaunchMetric::strain, tightest);
  put(LaunchMetric::overrun, overrun);
  launch.backlog = result.backlog_ms_per_s.has_value();
}

}  // namespace

// The reference is launched most often, and every effect needs it, so it is forgiven once.
bool has_failed(std::span<const Launch> launches, const std::string& variant) {
  int failures_left = 1;
  for (const Launch& launch : launches) {
    if (launch.variant != variant) continue;
    if (launch.failure) --failures_left;
    if (!launch.failure && launch.stage == SearchStage::pilot) ++failures_left;
  }
  return failures_left <= 0;
}

stats::Rounds rounds_of(std::span<const Launch> launches, LaunchMetric launch_metric, bool finals) {
  // A search for the capacity ends within a tenth of it, so equal answers do not mean no noise.
  constexpr double grain_of_capacity = 0.03;
  std::vector<stats::Reading> readings;
  for (const Launch& launch : launches) {
    if (launch.stage != SearchStage::pilot && (launch.stage == SearchStage::finals) == finals &&
        launch.launch_metrics.contains(launch_metric))
      readings.push_back({launch.variant, launch.round, launch.launch_metrics.at(launch_metric)});
  }
  return stats::Rounds(std::move(readings),
                       launch_metric == LaunchMetric::capacity ? grain_of_capacity : 0);
}

void LaunchHistory::add(Launch launch, std::span<const results::ResultSummary> results,
                        std::span<const Record> records) {
  for (const results::ResultSummary& result : launch.failure ? results.first(0) : results) {
    const Conditions& conditions = result.info.conditions;
    if (conditions.purpose == Purpose::eval) {
      evaluations_[launch.variant] = result;
      for (const Record& record : records) {
        if (record.result == result.info.index) candidates_.add(record.result, record);
      }
      continue;
    }
    launch.load_ms += 1e3 * result.duration_s.value_or(0);
    launch.slowest_ms = std::max(launch.slowest_ms, result.total_ms.max);
    launch.requests += result.requests;
    launch.failed += result.failed;
    launch.tasks += result.task_ms.n;
    if (launch.stage == SearchStage::confirm) launch.confirmation = result;
    if (conditions.capacity_role || launch.confirmation) continue;
    read_metrics(launch, result);
    pool(launch, result, records);
  }
  if (const auto found = results::capacities_in(results); !found.empty() && !launch.failure) {
    launch.capacity = found.front();
    if (const auto& passed = found.front().as_budgeted.passed)
      launch.launch_metrics[LaunchMetric::capacity] = *passed;
  }
  launches_.push_back(std::move(launch));
}

void LaunchHistory::pool(const Launch& launch, const results::ResultSummary& result,
                         std::span<const Record> records) {
  const ResultInfo& info = result.info;
  const SearchStage stage =
      launch.stage == SearchStage::combine ? SearchStage::screen : launch.stage;
  Pool& pool = pools_[{launch.variant, stage}];
  if (pool.launches == 0) pool.info = info;
  if (info.ending != StopReason::limit) pool.info.ending = info.ending;
  pool.full_load = pool.full_load && result.full_load;
  const std::int64_t before = pool.records;
  for (Record record : records) {
    if (record.result != info.index) continue;
    record.position += before;
    record.round = pool.launches;
    pool.observations.add(record);
    ++pool.records;
  }
  ++pool.launches;
  Conditions& conditions = pool.info.conditions;
  conditions.interleaved = true;
  conditions.max_duration_ms.reset();
  conditions.max_tasks.reset();
  conditions.max_requests = pool.observations.requests();
}

std::optional<results::Quality> LaunchHistory::quality_of(const std::string& variant) const {
  if (!evaluated(variant)) return std::nullopt;
  const results::ResultSummary& evaluation = evaluations_.at(variant);
  return pick::candidate_of(evaluation.info.conditions, nullptr, {}, &evaluation,
                            candidates_.totals_of(evaluation))
      .quality;
}

pick::Candidate LaunchHistory::candidate(const std::string& variant) const {
  const auto evaluation = evaluations_.find(variant);
  for (const SearchStage stage : {SearchStage::finals, SearchStage::screen, SearchStage::pilot}) {
    const auto found = pools_.find({variant, stage});
    if (found == pools_.end()) continue;
    results::Observations observations = found->second.observations;
    observations.close();
    results::ResultSummary result = results::summarise(found->second.info, observations);
    // Each launch has its own ramp, which the launches together do not show.
    result.full_load = found->second.full_load;
    if (!result.full_load && result.judgement &&
        result.judgement->verdict == results::Verdict::pass)
      result.judgement->verdict = results::Verdict::undecided;
    return pick::candidate_of(result.info.conditions, &result, {.cost_known = false},
                              evaluation == evaluations_.end() ? nullptr : &evaluation->second,
                              evaluation == evaluations_.end()
                                  ? pick::RecordTotals{}
                                  : candidates_.totals_of(evaluation->second));
  }
  return {.name = variant, .quality = quality_of(variant)};
}

std::vector<Warning> LaunchHistory::warnings(std::span<const pick::Candidate> candidates) const {
  std::vector<results::ResultSummary> results;
  for (const pick::Candidate& candidate : candidates) {
    if (candidate.measured) results.push_back(*candidate.measured);
    if (evaluated(candidate.name)) results.push_back(evaluations_.at(candidate.name));
  }
  return candidates_.warnings(results);
}

}  // namespace tokenpace::tune
