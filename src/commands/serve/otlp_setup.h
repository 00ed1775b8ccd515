#pragma once
// Where spans go, from --otlp and OpenTelemetry's environment variables.
#include <optional>
#include <string>

#include "gateway/telemetry/traces.h"

namespace tokenpace::serve {

// Nothing where tracing is off. Throws Error.
std::optional<telemetry::Collector> collector_of(const std::optional<std::string>& flag);

}  // namespace tokenpace::serve
