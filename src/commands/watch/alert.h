#pragma once
// An alert as a sentence and as a webhook's JSON, and a probe as a line of the log.
#include <string>

#include "commands/watch/monitor.h"
#include "model/run.h"

namespace tokenpace::watch {

std::string alert_message(const Alert& alert, const Conditions& conditions,
                          const std::optional<std::string>& tenant = {});
// What a webhook is sent; docs/reference/watch.md lists its fields.
std::string alert_json(const Alert& alert, const std::string& id, const Run& run,
                       const Conditions& conditions, const std::optional<std::string>& tenant = {});
std::string webhook_warning(const std::string& problem, bool given_up);

std::string probe_line(const Record& record);  // for the log

}  // namespace tokenpace::watch
