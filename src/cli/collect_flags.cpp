// The flags and help of `collect`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/collect/driver.h"

namespace tokenpace::cli {
namespace {

constexpr const char* collect_examples =
    R"(In your app, set OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318. Prompts and
answers are never stored. Ctrl-C prints the summary.

Examples:
  tokenpace collect --budget task=3s
  tokenpace collect --attribute app.plan --tag release=42
  tokenpace explain --run last)";

}  // namespace

Command collect_command() {
  auto options = std::make_shared<collect::CollectOptions>();
  collect::ListenSettings& listen = options->listen;
  return {.name = "collect",
          .summary = "Take an app's OpenTelemetry traces, and judge its tasks",
          .examples = collect_examples,
          .groups = {{"Options",
                      {{"--budget", "TEXT", "Judge each kind of task by this, such as task=3s",
                        text_into(options->budget)},
                       webhook_flag(options->webhook),
                       {"--listen", "HOST:PORT", "The address to serve on (default localhost:4318)",
                        address_into(listen.host, listen.port)}}},
                     {"Records",
                      {database_flag(options->db), retention_flag(options->retention),
                       tag_flag(options->tags), attribute_flag(options->attributes)}},
                     {"Clients",
                      {{"--config", "FILE", "The keys (default ./tokenpace.toml)",
                        text_into(options->config)},
                       certificate_flag(options->certificate),
                       private_key_flag(options->private_key),
                       no_keys_flag(options->no_keys),
                       allow_host_flag(listen.allowed_hosts)}}},
          .run = [options] { return run_collect(*options); }};
}

}  // namespace tokenpace::cli
