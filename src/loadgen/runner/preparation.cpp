#include "loadgen/runner/preparation.h"

#include "base/text.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/priming.h"
#include "loadgen/runner/stopping.h"
#include "loadgen/runner/workload_notes.h"

namespace tokenpace::loadgen {

llm::CallSettings call_settings_for(BenchmarkSpec& measurement) {
  Conditions& conditions = measurement.conditions;
  const Target& target = measurement.subject->target;
  const auto budget =
      conditions.budget ? std::optional(parse_budget(*conditions.budget)) : std::nullopt;
  const Duration timeout = measurement.timeout.value_or(default_timeout(budget));
  conditions.timeout_ms = to_ms(timeout);
  return {.api = target.api,
          .stream = conditions.stream,
          .timeout = timeout,
          .secrets = target.secrets};
}

std::optional<Record> prepare(BenchmarkSpec& measurement, Prober& prober, bool cost_limited,
                              ResultInfo& info, std::optional<RequestMaker>& requests) {
  measurement.subject->pacer.keep_to(measurement.share().fraction());
  std::optional<Record> failure = calibrate(measurement, prober, cost_limited);
  Conditions& conditions = measurement.conditions;
  const TargetState& subject = *measurement.subject;
  const Target& target = subject.target;
  conditions.model =
      target.model ? printable(redact(*target.model, target.secrets)) : subject.answers_as;
  conditions.simulated = conditions.simulated || subject.simulated;
  conditions.reasoning_allowance = measurement.allowance();
  conditions.engine = subject.engine;
  info.conditions = conditions;
  info.probes.cold_start_ms = subject.cold_start_ms;
  info.probes.listing_ms = subject.listing_ms;

  if (!failure && !prober.stopped()) {
    prime(measurement,
          requests.emplace(measurement, measurement.prefix ? *measurement.prefix : fresh_seed()),
          prober, info.probes);
    info.notes = subject.notes;
    add_workload_notes(measurement, prober.rate_limited(), info.notes);
  }
  info.probes.spent_usd = prober.spent_usd();
  if (failure) failure->in_flight = 0;
  return failure;
}

LoadPlan load_plan(const BenchmarkSpec& measurement, const llm::CallSettings& call,
                   RequestMaker& requests) {
  const Conditions& conditions = measurement.conditions;
  const Share share = measurement.share();
  std::optional<double> rate = conditions.rate;
  if (const auto& trace = measurement.workload.trace) {
    const double seconds = to_ms(trace->last - trace->first) / 1e3 / conditions.speed.value_or(1);
    rate = static_cast<double>(trace->count) / std::max(seconds, 0.25);
  }
  if (rate) *rate *= share.fraction();
  SendLimits limits{.warmup = conditions.warmup,
                    .requests = conditions.max_requests,
                    .tasks = conditions.max_tasks};
  if (conditions.max_duration_ms) limits.duration = from_ms(*conditions.max_duration_ms);
  const std::int64_t steps =
      conditions.steps.value_or(measurement.workload.prompts ? 1 : conditions.turns.value_or(1));
  LoadPlan plan{.route = measurement.subject->route,
                .call = call,
                .price = measurement.subject->target.price,
                .tasks = [&requests] { return requests.next_task(); },
                .limits = share.of(limits, steps),
                .threads = conditions.threads,
                .warm_connections = conditions.connections == "warm",
                .concurrency = conditions.concurrency,
                .open_rate = rate,
                .most_open = measurement.most_open,
                .ramp = from_ms(conditions.ramp_ms *
                                (rate ? 1 : share.fraction() * static_cast<double>(share.ranks))),
                .idle = from_ms(conditions.idle_ms.value_or(0)),
                .keep_answers = measurement.grade != nullptr,
                .share = share,
                .region = conditions.region};
  if (conditions.scheduled) {
    const Budget budget = parse_budget(conditions.budget.value_or(""));
    plan.schedule = schedule_rule(budget, call.timeout, schedule_interval(conditions, budget),
                                  conditions.seed ? *conditions.seed : fresh_seed());
  }
  if (plan.concurrency) plan.concurrency = share.dealt(*plan.concurrency);
  if (!rate) plan.threads = std::min(plan.threads, plan.concurrency.value_or(1));
  return plan;
}

void keep_timeline(Record& record, const results::Slowest& slowest) {
  if (!record.marks.empty() && slowest.would_take(record))
    record.timeline = timeline_text(record.marks);
  record.marks = std::vector<TokenMark>();
}

void assign(Record& record, const ResultInfo& info) {
  const Conditions& conditions = info.conditions;
  record.result = info.index;
  record.target = conditions.target;
  if (conditions.model) record.model = conditions.model;
  if (!record.rank) record.region = conditions.region;
  record.api = conditions.api;
}

}  // namespace tokenpace::loadgen
