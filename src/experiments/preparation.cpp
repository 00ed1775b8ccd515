#include "experiments/preparation.h"

#include "core/text.h"
#include "experiments/calibration.h"
#include "experiments/priming.h"
#include "experiments/stopping.h"
#include "experiments/workload_notes.h"

namespace tokenpace {

CallSettings call_settings_for(Measurement& measurement) {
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

std::optional<Record> prepare(Measurement& measurement, Prober& prober, bool cost_limited,
                              ResultInfo& info, std::optional<RequestMaker>& requests) {
  std::optional<Record> failure = calibrate(measurement, prober, cost_limited);
  Conditions& conditions = measurement.conditions;
  const Subject& subject = *measurement.subject;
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
    prime(conditions, requests.emplace(measurement, fresh_seed()), prober, info.probes);
    info.notes = subject.notes;
    add_workload_notes(measurement, prober.rate_limited(), info.notes);
  }
  info.probes.spent_usd = prober.spent_usd();
  if (failure) failure->in_flight = 0;
  return failure;
}

void assign(Record& record, const ResultInfo& info) {
  const Conditions& conditions = info.conditions;
  record.result = info.index;
  record.target = conditions.target;
  if (conditions.model) record.model = conditions.model;
  record.region = conditions.region;
  record.api = conditions.api;
}

}  // namespace tokenpace
