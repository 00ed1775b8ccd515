// What must happen before a result's first request, for a trial and for a watch alike.
#pragma once
#include <optional>

#include "call/call.h"
#include "experiments/prober.h"
#include "experiments/requests.h"

namespace tokenpace {

// Also notes the timeout in the measurement's conditions.
CallSettings call_settings_for(Measurement& measurement);

// Calibrates and primes, and settles `info`. Unless that was stopped or failed, `requests` is then
// ready. Returns why there is no point in measuring, if so. Throws Error.
std::optional<Record> prepare(Measurement& measurement, Prober& prober, bool cost_limited,
                              ResultInfo& info, std::optional<RequestMaker>& requests);

// Says in a record which result it is of.
void assign(Record& record, const ResultInfo& info);

}  // namespace tokenpace
