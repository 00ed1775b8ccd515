#pragma once
#include <optional>
#include <string>

#include "gateway/telemetry/traces.h"

// Where spans go, from --otlp and OpenTelemetry's environment variables.
namespace tokenpace::cli {

// Nothing where tracing is off. Throws Error.
std::optional<telemetry::Collector> collector_of(const std::optional<std::string>& flag);

}  // namespace tokenpace::cli
