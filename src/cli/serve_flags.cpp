// The flags and help of `serve`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/serve/driver.h"

namespace tokenpace::cli {
namespace {

constexpr const char* serve_examples =
    R"(It prints its address: give that, with /v1 for OpenAI's SDKs, as your base URL.
Logs go to standard error as JSON. SIGHUP reloads, and SIGTERM drains.
A route in tokenpace.toml can add hedge, cache, prompt_cache, keep_warm,
compress, complexity, cascade, output_limit, batch, disaggregate,
store_responses, trial and verify.

Examples:
  tokenpace serve localhost:8080           time every request to your engine
  tokenpace serve openai                   or to a provider
  tokenpace serve gpu1:8000 gpu2:8000 --budget voice
  tokenpace serve --config prod.toml --check)";

std::vector<FlagGroup> groups_of(serve::ServeOptions& options) {
  gateway::GatewaySettings& settings = options.settings;
  FlagGroup target = target_flags(options.target);
  std::ranges::copy(price_flags(options.target), std::back_inserter(target.flags));
  std::vector<FlagGroup> groups{
      {"Options",
       {{"TARGET", "",
         "A target as for bench, or just a provider's name.\nThese serve every model name that has "
         "no route",
         texts_into(options.targets), true},
        {"--budget", "TEXT", "The budget for routes that have none, such as voice\nor ttft=300ms",
         text_into(options.budget)},
        {"--listen", "HOST:PORT", "The address to serve on (default 127.0.0.1:4000)",
         address_into(settings.host, settings.port)},
        {"--check", "", "Check the configuration, and serve nothing", switch_on(options.check)},
        {"--threads", "N", "Worker threads (default 1)", count_into(settings.threads, 1, 256)},
        {"--drain-timeout", "TIME",
         "How long open requests may take to finish after\nSIGTERM (default 10m)",
         time_into(options.drain_timeout)}}},
      {"Records",
       {database_flag(options.db),
        retention_flag(options.retention),
        tag_flag(options.tags),
        attribute_flag(settings.telemetry.attributes),
        {"--otlp", "URL", "Send OpenTelemetry traces here (default:\nOTEL_EXPORTER_OTLP_ENDPOINT)",
         text_into(options.otlp)},
        webhook_flag(options.webhook),
        {"--log", "WHAT",
         "events; failures, which adds failed requests\n(default); or requests, which adds them "
         "all",
         parsed_into(options.log, parse_choice<telemetry::Log::Detail>)}}},
      {"Clients",
       {certificate_flag(options.certificate),
        private_key_flag(options.private_key),
        no_keys_flag(options.no_keys),
        allow_host_flag(settings.allowed_hosts),
        {"--max-body", "BYTES", "The largest request, in bytes (default 33554432)",
         count_into(settings.max_body_bytes, 1, 4'000'000'000)},
        {"--max-buffered", "BYTES", "Memory for all open requests and replies (default 1\nGiB)",
         count_into(settings.max_buffered_bytes, 1, 1'000'000'000'000)},
        {"--max-connections", "N", "The most client connections (default 10,000)",
         count_into(settings.max_connections, 1, 1'000'000)},
        {"--client-timeout", "TIME",
         "How long a client may take to send its request\n(default 30s)",
         time_above_zero_into(settings.client_timeout)}}},
      cluster_flags(options.cluster, "Replicas", "Share the cache, limits and prefixes here"),
      std::move(target)};
  reword(groups, "--model", "Send this model, whatever clients ask for");
  reword(groups, "--config", "Targets, routes and keys (default ./tokenpace.toml)");
  return groups;
}

}  // namespace

Command serve_command() {
  auto options = std::make_shared<serve::ServeOptions>();
  return {.name = "serve",
          .summary = "A gateway that times live traffic, and keeps it inside the budget",
          .examples = serve_examples,
          .groups = groups_of(*options),
          .run = [options] { return run_serve(*options); }};
}

}  // namespace tokenpace::cli
