#include "loadgen/runner/preparation.h"

#include "base/text.h"
#include "loadgen/runner/calibration.h"
#include "loadgen/runner/pipeline_calibration.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/priming.h"
#include "loadgen/runner/realtime_turns.h"
#include "loadgen/runner/stopping.h"
#include "loadgen/runner/workload_notes.h"

namespace tokenpace::loadgen {

llm::CallSettings call_settings_for(BenchmarkSpec& spec) {
  Conditions& conditions = spec.conditions;
  const Target& target = spec.target_state->target;
  const auto budget =
      conditions.budget ? std::optional(parse_budget(*conditions.budget)) : std::nullopt;
  const Duration timeout = spec.timeout.value_or(default_timeout(budget));
  conditions.timeout_ms = to_ms(timeout);
  llm::CallSettings call{.api = target.api,
                         .stream = conditions.stream,
                         .timeout = timeout,
                         .secrets = target.secrets,
                         .key_command = target.key_command,
                         .target = &target,
                         .quickest_upload = target.api == Api::openai_transcriptions
                                                ? spec.target_state->quickest_upload
                                                : nullptr};
  if (spec.target_state->pipeline) send_turns(call, spec);
  if (operation_of(target.api) == Operation::realtime) call_in_realtime(call, spec);
  return call;
}

std::optional<Record> prepare(BenchmarkSpec& spec, Prober& prober, bool cost_limited,
                              ResultInfo& info, std::optional<RequestMaker>& requests) {
  spec.target_state->rate_limiter.keep_to(spec.share().fraction());
  std::optional<Record> failure = spec.target_state->pipeline
                                      ? calibrate_pipeline(spec, prober, cost_limited)
                                      : calibrate(spec, prober, cost_limited);
  Conditions& conditions = spec.conditions;
  const TargetState& target_state = *spec.target_state;
  const Target& target = target_state.target;
  conditions.model =
      target.model ? printable(redact(*target.model, target.secrets)) : target_state.answers_as;
  conditions.simulated = conditions.simulated || target_state.simulated;
  conditions.reasoning = target.reasoning;
  conditions.reasoning_allowance = spec.allowance();
  conditions.tool_messages = spec.sends_tools();
  conditions.engine = target_state.engine;
  info.conditions = conditions;
  info.probes.cold_start_ms = target_state.cold_start_ms;
  info.probes.listing_ms = target_state.listing_ms;

  if (!failure && !prober.stopped()) {
    requests.emplace(spec, spec.prefix ? *spec.prefix : fresh_seed());
    if (!target_state.pipeline) prime(spec, *requests, prober, info.probes);
    info.notes = target_state.notes;
    add_workload_notes(spec, prober.rate_limited(), info.notes);
  }
  info.probes.spent_usd = prober.spent_usd();
  if (failure) failure->in_flight = 0;
  return failure;
}

LoadPlan load_plan(const BenchmarkSpec& spec, const llm::CallSettings& call,
                   RequestMaker& requests) {
  const Conditions& conditions = spec.conditions;
  const Share share = spec.share();
  std::optional<double> rate = conditions.rate;
  if (const TraceTotals* trace = spec.workload.replayed()) {
    const double seconds = to_ms(trace->last - trace->first) / 1e3 / conditions.speed.value_or(1);
    rate = static_cast<double>(trace->count) / std::max(seconds, 0.25);
  }
  if (rate) *rate *= share.fraction();
  SendLimits limits{.warmup = conditions.warmup,
                    .requests = conditions.max_requests,
                    .tasks = conditions.max_tasks};
  if (conditions.max_duration_ms) limits.duration = from_ms(*conditions.max_duration_ms);
  const std::int64_t steps =
      conditions.steps.value_or(spec.workload.prompts ? 1 : conditions.turns.value_or(1));
  LoadPlan plan{.route = spec.target_state->route,
                .call = call,
                .price = spec.target_state->target.price,
                .tasks = [&requests] { return requests.next_task(); },
                .limits = share.of(limits, steps),
                .threads = conditions.threads,
                .warm_connections = conditions.connections == "warm",
                .concurrency = conditions.concurrency,
                .open_rate = rate,
                .most_open = spec.most_open,
                .ramp = from_ms(conditions.ramp_ms *
                                (rate ? 1 : share.fraction() * static_cast<double>(share.ranks))),
                .stagger = stagger_of(spec),
                .idle = from_ms(conditions.idle_ms.value_or(0)),
                .keep_answers = spec.grade != nullptr,
                .share = share,
                .region = conditions.region};
  if (conditions.scheduled) {
    const Budget budget = parse_budget(conditions.budget.value_or(""));
    plan.schedule = schedule_rule(budget, call.timeout, schedule_interval(conditions, budget),
                                  conditions.seed ? *conditions.seed : fresh_seed());
  }
  if (plan.concurrency) plan.concurrency = share.part_of(*plan.concurrency);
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
