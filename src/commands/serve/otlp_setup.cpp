#include "commands/serve/otlp_setup.h"

#include <fmt/format.h>

#include "base/units.h"
#include "commands/common/targets.h"

namespace tokenpace::serve {
namespace {

// The name of an exporter's option: that for traces alone, where it is set.
std::string exporter_variable(std::string_view option) {
  const std::string own = fmt::format("OTEL_EXPORTER_OTLP_TRACES_{}", option);
  return system_environment(own) ? own : fmt::format("OTEL_EXPORTER_OTLP_{}", option);
}

bool variable_is(const std::string& name, std::string_view word) {
  return equals_ignoring_case(trim(system_environment(name).value_or("")), word);
}

// From NAME=VALUE,… with percent escapes. The specification has a malformed variable ignored whole,
// since it is often set for every process of a cluster.
Headers pairs_in(const std::string& variable, std::vector<std::string>& warnings) {
  const std::string text = system_environment(variable).value_or("");
  Headers pairs;
  for (const std::string_view pair : split(text, ',')) {
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      warnings.push_back(variable + " is ignored. Write it like name=value,other=a%20b.");
      return {};
    }
    pairs.push_back({percent_decoded(trim(pair.substr(0, equals))),
                     percent_decoded(trim(pair.substr(equals + 1)))});
  }
  return pairs;
}

Target endpoint_at(const std::string& url, bool is_base) {
  const auto parsed = parse_url(url);
  if (!parsed || !(parsed->scheme.empty() || parsed->scheme == "http" || parsed->tls())) {
    throw Error("the OTLP endpoint is not an http or https URL.",
                "Write it like --otlp http://localhost:4318.");
  }
  Target address = target_from_url(url);
  std::string& path = address.url.path;
  while (is_base && path.ends_with('/')) path.pop_back();
  if (is_base && !path.ends_with("/v1/traces")) path += "/v1/traces";
  if (path.empty()) path = "/";
  return address;
}

void add_exporter_headers(telemetry::Collector& collector) {
  const std::string variable = exporter_variable("HEADERS");
  for (const auto& [name, value] : pairs_in(variable, collector.warnings)) {
    try {
      add_header(collector.address, fmt::format("{}: {}", name, value));
    } catch (const Error& error) {
      collector.warnings.push_back(
          fmt::format("Part of {} is ignored: {}", variable, error.what()));
    }
  }
}

void read_export_timeout(telemetry::Collector& collector) {
  constexpr std::int64_t longest_ms = 3'600'000;
  const std::string variable = exporter_variable("TIMEOUT");
  const auto text = system_environment(variable);
  try {
    if (text) collector.timeout = 1ms * parse_count(variable, *text, 1, longest_ms);
  } catch (const Error& error) {
    collector.warnings.push_back(fmt::format("{} It is ignored.", error.what()));
  }
}

}  // namespace

std::optional<telemetry::Collector> collector_of(const std::optional<std::string>& flag) {
  const std::string endpoint_variable = exporter_variable("ENDPOINT");
  const auto url = flag ? flag : system_environment(endpoint_variable);
  if (!url || variable_is("OTEL_SDK_DISABLED", "true") ||
      variable_is("OTEL_TRACES_EXPORTER", "none"))
    return std::nullopt;
  telemetry::Collector collector{
      .address = endpoint_at(*url, flag || !contains(endpoint_variable, "TRACES"))};
  add_exporter_headers(collector);
  read_export_timeout(collector);
  for (const auto& [name, value] : pairs_in("OTEL_RESOURCE_ATTRIBUTES", collector.warnings))
    (name == "service.name" ? collector.service : collector.attributes[printable(name)]) =
        printable(value);
  collector.service = system_environment("OTEL_SERVICE_NAME").value_or(collector.service);
  TargetOptions connection;
  connection.trust.ca_file = system_environment(exporter_variable("CERTIFICATE"));
  collector.route = route_to(collector.address, connection, false);
  return collector;
}

}  // namespace tokenpace::serve
