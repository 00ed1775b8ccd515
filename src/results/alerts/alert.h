#pragma once
// An alert as a sentence and as a webhook's JSON.
#include <string>

#include "model/run.h"
#include "results/alerts/monitor.h"

namespace tokenpace::results {

std::string alert_message(const Alert& alert, const Conditions& conditions,
                          const std::optional<std::string>& tenant = {});
// What a webhook is sent; docs/reference/watch.md lists its fields.
std::string alert_json(const Alert& alert, const std::string& id, const Run& run,
                       const Conditions& conditions, const std::optional<std::string>& tenant = {});
std::string webhook_warning(const std::string& problem, bool given_up);

}  // namespace tokenpace::results
